import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { type CCM, ready, startCCM } from "../../test/support/ccm.ts";
import { type Cloud, startCloud } from "../../test/support/cloud.ts";
import { type Cluster, startCluster } from "../../test/support/cluster.ts";
import { installInterfaceAPI, POLICIES, SETS } from "../../test/support/interface-api.ts";
import { startLabScene } from "../../test/support/lab-scene.ts";
import { node } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";
import { type Benchmark, type Figure, median } from "./figures.ts";
import { tally } from "./tally.ts";

const NICS = 2;
const LAB_NODES = Array.from({ length: 10 }, (_, index) => `node-${index}`);
const FLEET = 1000;
const PATIENCE = { timeoutMs: 900_000 };

const startBerth = async (cluster: Cluster, cloud: Cloud) => {
  const args = ["--controllers=interfaces", "--v=0", "--authorization-always-allow-paths=/healthz,/readyz,/metrics"];
  return ready(await startCCM({ cluster, cloud, args }));
};

async function createStorageNetwork({ create }: Cloud) {
  const { id } = await create("neutron", "network", { name: "storage" });
  await create("neutron", "subnet", { network_id: id, ip_version: 4, cidr: "10.20.0.0/16" });
  return id;
}

async function seconds(work: () => Promise<unknown>) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** Seconds from sending a policy until a watch shows every port attached. */
async function rollOut(cluster: Cluster, nodes: number) {
  const attached = new Set<string>();
  (await cluster.watch(SETS)).on("change", ({ metadata, status }) => {
    if (status?.ports?.filter(({ phase }) => phase === "Attached").length === NICS) attached.add(metadata.name);
  });
  return seconds(async () => {
    await cluster.api("POST", POLICIES, {
      apiVersion: "berth-ccm.dev/v1alpha1",
      kind: "InterfacePolicy",
      metadata: { name: "bench" },
      spec: { nodeSelector: {}, interfaces: [{ name: "storage", count: NICS, network: { name: "storage" } }] },
    });
    await until("every port to be attached", () => attached.size === nodes, PATIENCE);
  });
}

export const interfaceSpeed: Benchmark = {
  name: "interfaces",
  about: "two NICs on each of ten Nodes, against the same calls sent directly, on the OpenStack lab",
  needsLab: true,
  async run() {
    const { cluster, cloud, kube, servers } = await startLabScene(LAB_NODES);
    const [network_id] = await Promise.all([createStorageNetwork(cloud), installInterfaceAPI(cluster)]);
    for (const name of LAB_NODES) {
      const { providerID, address } = servers[name];
      await kube.createNode(name, { initialized: true, providerID, internalIP: address });
    }

    /** As fast as Nova allows: all creates at once, and each server's attaches in turn. */
    const directly = () =>
      Promise.all(
        LAB_NODES.map(async (name) => {
          const ports = Array.from({ length: NICS }, () => cloud.create("neutron", "port", { network_id }));
          for (const port of ports) {
            const interfaceAttachment = { port_id: (await port).id };
            await cloud.must("nova", "POST", `/servers/${servers[name].id}/os-interface`, { interfaceAttachment });
          }
        }),
      );
    async function undo() {
      const ports = await cloud.list("neutron", "ports", `network_id=${network_id}`);
      await Promise.all(
        LAB_NODES.map(async (name) => {
          for (const { id, device_id } of ports.filter((port) => port.device_id === servers[name].id)) {
            await cloud.detachPort(device_id, id);
            await cloud.must("neutron", "DELETE", `/ports/${id}`);
          }
        }),
      );
    }

    // Before and after, so that neither a cold lab nor a drifting load favours one side.
    const reference = [await seconds(directly)];
    await undo();
    const ccm = await startBerth(cluster, cloud);
    cloud.clearCalls();
    const took = await rollOut(cluster, LAB_NODES.length);
    const calls = tally(cloud.calls);
    await ccm.stop();
    await undo();
    reference.push(await seconds(directly));

    return [
      { what: "Two NICs on each of ten Nodes are attached", unit: "s", samples: [took], reference },
      { what: "The same calls sent directly", unit: "s", samples: reference },
      { what: "The first over the second", unit: "times", samples: [took / median(reference)], target: 1.5 },
      { what: "Cloud calls for them", unit: "calls", samples: calls },
    ];
  },
};

/** The sum of the series that match. */
async function measured(ccm: CCM, series: RegExp) {
  const lines: string[] = (await ccm.get("/metrics")).body.split("\n");
  return lines.filter((line) => series.test(line)).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

const PASSES = /^workqueue_work_duration_seconds_count\{name="Interfaces"}/;
const KUBE_WRITES = /^rest_client_requests_total\{.*method="(?!GET)/;

/** Reads one object, or lists one server's ports. */
const ABOUT_ONE = /\/[0-9a-f-]{36}|device_id=/;
const RESYNCS = /^workqueue_work_duration_seconds_count\{name="InterfaceResync"}/;
const BACKLOG = /^workqueue_(depth|unfinished_work_seconds)\{name="Interface/;
/** Counting goes on for this long after the last pass, to catch what the passes set off. */
const AFTERMATH_MS = 5000;

/** All that berth-ccm does from the totals given until it has been through every Node once more. */
async function resync(what: string, ccm: CCM, cloud: Cloud, from = { resyncs: 0, passes: 0, writes: 0 }) {
  const finished = async () =>
    (await measured(ccm, RESYNCS)) > from.resyncs &&
    (await measured(ccm, PASSES)) >= from.passes + FLEET &&
    (await measured(ccm, BACKLOG)) === 0;
  await until(`${what} to end`, finished, { ...PATIENCE, intervalMs: 2000 });
  await sleep(AFTERMATH_MS);
  const calls = cloud.calls.splice(0).filter(({ service }) => service !== "keystone");
  const others = calls.filter(({ method, path, query }) => method !== "GET" || ABOUT_ONE.test(`${path}?${query}`));
  const [resyncs, passes, writes] = await Promise.all(
    [RESYNCS, PASSES, KUBE_WRITES].map((each) => measured(ccm, each)),
  );
  const figures: Figure[] = [
    { what: `Cloud calls of ${what} with ${FLEET} Nodes`, unit: "calls", samples: tally(calls) },
    { what: "Those that are no plain list", unit: "calls", samples: [others.length], target: 0 },
    { what: "Kubernetes writes", unit: "calls", samples: [writes - from.writes], target: 0 },
  ];
  return { figures, totals: { resyncs, passes, writes } };
}

export const interfaceResync: Benchmark = {
  name: "interface-resync",
  about: `the calls of a restart and of a periodic resync, with two NICs on each of ${FLEET} Nodes`,
  async run() {
    const [cluster, cloud] = await Promise.all([startCluster(), startCloud("simulator", { settleMs: 0 })]);
    await Promise.all([createStorageNetwork(cloud), installInterfaceAPI(cluster)]);
    const [{ id: flavorRef }] = await cloud.list("nova", "flavors");
    await pLimit(16).map(Array(FLEET).keys(), async (index) => {
      const [name, internalIP] = [`node-${index}`, `10.0.${1 + Math.floor(index / 250)}.${1 + (index % 250)}`];
      const networks = [{ uuid: cloud.ids.network, fixed_ip: internalIP }];
      const { id } = await cloud.create("nova", "server", { name, imageRef: cloud.ids.image, flavorRef, networks });
      const options = { initialized: true, providerID: `openstack:///${id}`, internalIP };
      await cluster.api("POST", "/api/v1/nodes", node(name, options));
    });
    const first = await startBerth(cluster, cloud);
    const took = await rollOut(cluster, FLEET);
    console.error(`  the ports are attached after ${took.toFixed(0)} s`);
    await first.stop();

    cloud.clearCalls();
    const ccm = await startBerth(cluster, cloud);
    const restart = await resync("a restart", ccm, cloud);
    console.error("  waiting five minutes for the next resync");
    const periodic = await resync("a resync", ccm, cloud, restart.totals);
    return [...restart.figures, ...periodic.figures];
  },
};

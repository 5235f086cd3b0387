import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { ready, startCCM } from "../../test/support/ccm.ts";
import { startInTree } from "../../test/support/in-tree.ts";
import { type LabScene, PATIENTLY, startLabScene } from "../../test/support/lab-scene.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { secondsOf, serviceRounds } from "./lab-round.ts";
import { tally } from "./tally.ts";

const NODES = ["node-0", "node-1", "node-2"];
const SERVICES = Array.from({ length: 10 }, (_, index) => `service-${index}`);
/** Counting goes on for this long after the work is done, to catch what it sets off. */
const AFTERMATH_MS = 15_000;

type Rounds = Awaited<ReturnType<typeof serviceRounds>>;

/** The two calls that berth makes for a Service. */
async function createDirectly({ cloud: { create, ids }, servers }: LabScene, name: string) {
  const members = NODES.map((node) => ({
    name: node,
    address: servers[node].address,
    protocol_port: 30_080,
    subnet_id: ids.subnet,
  }));
  const default_pool = { name, protocol: "TCP", lb_algorithm: "ROUND_ROBIN", members };
  const listeners = [{ name, protocol: "TCP", protocol_port: 80, default_pool }];
  const balancer = await create("octavia", "loadbalancer", { name, vip_subnet_id: ids.subnet, listeners });
  await create("neutron", "floatingip", { floating_network_id: ids.publicNetwork, port_id: balancer.vip_port_id });
}

/** It looks only once all are sent, and only at their status, so that its looks hardly slow the lab. */
async function serveDirectly(lab: LabScene) {
  await pLimit(4).map(SERVICES, (name) => createDirectly(lab, name));
  const active = () => lab.cloud.list("octavia", "loadbalancers", "provisioning_status=ACTIVE&fields=id");
  await until("every load balancer to be ACTIVE", async () => (await active()).length === SERVICES.length, {
    ...PATIENTLY,
    intervalMs: 1000,
  });
}

/** Deletes the Services, finalizers and all, and every load balancer and floating IP. No controller may be running. */
async function clear({ cloud, kube }: LabScene, services: Rounds) {
  for (const name of SERVICES) {
    if (await kube.getService(name)) await kube.patchService(name, { metadata: { finalizers: null } });
  }
  await services.remove(SERVICES);
  const limit = pLimit(4);
  await limit.map(await cloud.floatingIPs(), ({ id }) => cloud.must("neutron", "DELETE", `/floatingips/${id}`));
  const balancers = () => cloud.list("octavia", "loadbalancers");
  await limit.map(await balancers(), ({ id }) => cloud.must("octavia", "DELETE", `/loadbalancers/${id}?cascade=true`));
  await until("every load balancer to be gone", async () => (await balancers()).length === 0, PATIENTLY);
}

/** The same for both controllers: from the first Service, on a controller that has just started. */
async function measure({ cloud }: LabScene, services: Rounds) {
  cloud.clearCalls();
  const { served } = await services.serve(SERVICES, () => ({}));
  await sleep(AFTERMATH_MS);
  return { seconds: served, calls: tally(cloud.calls)[0] };
}

const startBerth = async ({ cluster, cloud }: LabScene, args: string[] = []) =>
  ready(await startCCM({ cluster, cloud, args }));

async function measureRestart(lab: LabScene) {
  const { cluster, cloud, served } = lab;
  // The new process writes the conditions again, which shows when it has been through every Service.
  for (const name of SERVICES) {
    await cluster.api("PATCH", `/api/v1/namespaces/default/services/${name}/status`, { status: { conditions: [] } });
  }
  cloud.clearCalls();
  const berth = await startBerth(lab);
  for (const name of SERVICES) await served(name);
  await sleep(AFTERMATH_MS);
  await berth.stop();
  return { calls: tally(cloud.calls), writes: [cloud.writes().length] };
}

async function measureInTree(lab: LabScene, services: Rounds) {
  const flags = ["--leader-elect=false", "--configure-cloud-routes=false", "--cluster-cidr=10.244.0.0/16"];
  const inTree = startInTree(lab.cluster, lab.cloud.cloudConf("use-octavia=true\n"), flags);
  await until("the in-tree provider to sync", () => inTree.output.includes("Caches are synced for service"));
  const measured = await measure(lab, services);
  await inTree.stop();
  return measured;
}

export const octaviaCalls: Benchmark = {
  name: "octavia",
  about: "ten Octavia Services on three Nodes, against direct calls and the in-tree provider, on the OpenStack lab",
  needsLab: true,
  async run({ rounds, progress }) {
    const lab = await startLabScene(NODES);
    const services = await serviceRounds(lab.cluster);
    for (const name of NODES) {
      const { providerID, address: internalIP } = lab.servers[name];
      await lab.kube.createNode(name, { initialized: true, providerID, internalIP });
    }

    const [direct, samples, calls] = [[], [], []];
    for (let round = 1; round <= rounds; round++) {
      progress(`round ${round}: direct calls`);
      await clear(lab, services);
      direct.push(await secondsOf(() => serveDirectly(lab)));
      progress(`round ${round}: berth-ccm`);
      await clear(lab, services);
      const berth = await startBerth(lab, ["--controllers=service"]);
      const measured = await measure(lab, services);
      await berth.stop();
      samples.push(measured.seconds);
      calls.push(measured.calls);
    }
    progress("restarting berth-ccm");
    const restart = await measureRestart(lab);
    progress("the in-tree provider");
    await clear(lab, services);
    const inTree = await measureInTree(lab, services);

    const served = { what: "Ten Octavia Services are served", unit: "s", samples };
    const against = "the in-tree provider";
    const counted = { what: "Cloud calls for them", unit: "calls", samples: calls, target: 80 };
    return [
      { ...served, reference: direct, against: "direct calls", ratio: { atMost: 1.3 } },
      { ...served, reference: [inTree.seconds], against, ratio: { below: 1 } },
      { ...counted, reference: [inTree.calls], against, ratio: { atMost: 1 / 3 } },
      {
        what: "Cloud calls for a restart with them",
        unit: "calls",
        samples: restart.calls,
        target: 20 + SERVICES.length,
      },
      { what: "Writes among those", unit: "calls", samples: restart.writes, target: 0 },
    ];
  },
};

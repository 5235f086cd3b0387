import pLimit from "p-limit";
import { SHARDS } from "../../pkg/controllers/notify/entry.ts";
import { ready, startCCM } from "../../test/support/ccm.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { node, objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";
import { startReceiver } from "../../test/support/receiver.ts";
import type { Benchmark, Figure, Run } from "./figures.ts";
import { timed } from "./latency.ts";
import { bootServers } from "./servers.ts";

const NODES = 5000;
/** These are not Ready at first. */
const LATE = 25;
const FAILING = 1000;
const DOWN_AFTER_S = 30;
/** Nova links a full page to a next one, even if that is empty. */
const SERVER_PAGES = Math.floor(NODES / 1000) + 1;
const PATIENCE = { timeoutMs: 600_000 };

type Fleet = Awaited<ReturnType<typeof startFleet>>;

/** Initialised Nodes, each with a server whose metadata berth-ccm has synced, and one sink. */
async function startFleet(progress: Run["progress"]) {
  const [cluster, cloud, receiver] = await Promise.all([
    startCluster(),
    startCloud("simulator", { settleMs: 0 }),
    startReceiver(),
  ]);
  const entries = { "berth:label:team": "payments", "berth:taint:spot": ":PreferNoSchedule" };
  const servers = await bootServers(cloud, { to: NODES, metadata: entries });
  const names = servers.map(({ name }) => name);
  await pLimit(16).map(servers, async ({ name, providerID, address }, index) => {
    const options = { initialized: true, ready: index >= LATE, providerID, internalIP: address };
    await cluster.api("POST", "/api/v1/nodes", node(name, options));
  });
  progress("the Nodes are there");

  const changes = await cluster.watch("/api/v1/nodes");
  const synced = new Set<string>();
  changes.on("change", ({ metadata }) => metadata.labels?.["node.berth-ccm.dev/team"] && synced.add(metadata.name));
  const sinks = [{ name: "bench", url: receiver.url, secretFile: receiver.secretFile }];
  const config = {
    nodeSync: { enabled: true, interval: "15s" },
    notifications: { downAfter: `${DOWN_AFTER_S}s`, sinks },
  };
  // Not elected, so that no renewal of the Lease counts as a write.
  const args = ["--v=0", "--authorization-always-allow-paths=/healthz,/readyz,/metrics"];
  const ccm = await ready(await startCCM({ cluster, cloud, config, args }));
  await until("every Node to be synced", () => synced.size === NODES, PATIENCE);
  const ledger = async () => (await cluster.api("GET", "/api/v1/namespaces/berth-ccm/configmaps")).items;
  await until("the ledger to be filled", async () => (await ledger()).length >= SHARDS, PATIENCE);
  progress("and synced");

  /** When the first event of that type arrived for each Node. */
  const arrivals = (type: string) =>
    new Map(
      receiver.attempts
        .filter(({ event }) => event.type.endsWith(type))
        .reverse()
        .map(({ event, at }) => [event.subject, at]),
    );
  return { cloud, ccm, kube: objects(cluster), names, changes, arrivals };
}

/** From the first page of one server list until the first page of the next. */
async function quietPass({ cloud, ccm }: Fleet): Promise<Figure[]> {
  async function nextList() {
    const from = cloud.calls.length;
    const begins = ({ path, query }) => path === "/servers/detail" && !query.includes("marker=");
    await until("a server list", () => cloud.calls.slice(from).some(begins), PATIENCE);
    const index = from + cloud.calls.slice(from).findIndex(begins);
    const writes = (await ccm.get("/metrics")).body.matchAll(
      /^rest_client_requests_total\{.*method="(?!GET).* (\d+)$/gm,
    );
    return { index, writes: [...writes].reduce((sum, [, count]) => sum + Number(count), 0) };
  }
  // One pass goes by first, so that the records of earlier events are written.
  await nextList();
  const first = await nextList();
  if (first.writes < NODES) throw new Error(`the metrics show only ${first.writes} writes for syncing ${NODES} Nodes`);
  const second = await nextList();
  return [
    {
      what: `Cloud calls of a sync pass over ${NODES} unchanged Nodes`,
      unit: "calls",
      samples: [second.index - first.index],
      target: SERVER_PAGES,
    },
    { what: "Kubernetes writes of that pass", unit: "calls", samples: [second.writes - first.writes], target: 0 },
  ];
}

async function readyEvents({ kube, names, changes, arrivals }: Fleet): Promise<Figure[]> {
  const isReady = ({ status }) => status.conditions[0].status === "True";
  const samples: number[] = [];
  const reference: number[] = [];
  for (const name of names.slice(0, LATE)) {
    const began = performance.now();
    reference.push(await timed(changes, name, isReady, () => kube.setReady(name, true)));
    samples.push((await until(`the event for ${name}`, () => arrivals("node.ready").get(name))) - began);
  }
  return [
    { what: "A ready event arrives", unit: "ms", samples, reference, target: 1000 },
    { what: "The slowest of those", unit: "ms", samples: [Math.max(...samples)], target: 1000 },
  ];
}

async function outage({ kube, names, arrivals }: Fleet): Promise<Figure[]> {
  const began = performance.now();
  await pLimit(32).map(names.slice(-FAILING), (name) => kube.setReady(name, "Unknown"));
  const reference = [(performance.now() - began) / 1000];
  await until("every down event", () => arrivals("node.down").size === FAILING, { ...PATIENCE, intervalMs: 500 });
  const samples = [(Math.max(...arrivals("node.down").values()) - began) / 1000 - DOWN_AFTER_S];
  return [
    { what: `The last of ${FAILING} down events arrives, after downAfter`, unit: "s", samples, reference, target: 30 },
  ];
}

export const fleet: Benchmark = {
  name: "fleet",
  about: `with ${NODES} Nodes: a sync pass with nothing to change, a ready event, and ${FAILING} Nodes going down`,
  async run({ progress }) {
    const started = await startFleet(progress);
    const figures: Figure[] = [];
    for (const stage of [readyEvents, quietPass, outage]) {
      const measured = await stage(started);
      for (const figure of measured) progress(`measured: ${figure.what}`);
      figures.push(...measured);
    }
    return figures;
  },
};

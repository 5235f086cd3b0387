import { beforeAll, expect, test } from "vitest";
import { ready, startCCM } from "../support/ccm.ts";
import { startCloud } from "../support/cloud.ts";
import { startCluster } from "../support/cluster.ts";
import { metric } from "../support/nodes.ts";
import { isInitialized, objects } from "../support/objects.ts";
import { until } from "../support/process.ts";
import { BARE, describeServer, SYNCED, shownOn } from "../support/synced.ts";

const own = (name: string) => `node.berth-ccm.dev/${name}`;
const LIST = { service: "nova", path: /^\/servers\/detail/ } as const;

let cloud;
let k8s;
let ccm;
/** Every version of every Node. */
const history = [];

beforeAll(async () => {
  const cluster = await startCluster();
  cloud = await startCloud("simulator", { settleMs: 0 });
  k8s = objects(cluster);
  (await cluster.watch("/api/v1/nodes")).on("change", (node) => history.push(node));
  const config = { nodeSync: { enabled: true, interval: "100ms", allowedPrefixes: ["example.com"] } };
  const args = [
    "--controllers=cloud-node",
    "--use-service-account-credentials",
    "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
  ];
  ccm = await ready(await startCCM({ cluster, cloud, config, args }));
});

/** A server, and its Node once that is initialised. */
async function join(name: string, serverOptions = {}, nodeOptions = {}) {
  const { id, providerID } = await cloud.createServer(name, serverOptions);
  await k8s.createNode(name, { providerID, ...nodeOptions });
  await expect.poll(() => k8s.initializedNode(name)).toBeDefined();
  return {
    id,
    set: (metadata: object, tags?: string[]) => describeServer(cloud, id, metadata, tags),
    shown: async () => shownOn(await k8s.getNode(name)),
    /** One reason for each time that a Warning was raised. */
    warnings: async () =>
      (await k8s.eventsOf("Node", name))
        .filter(({ type }) => type === "Warning")
        .flatMap(({ reason, count }) => Array(count).fill(reason))
        .sort(),
  };
}

const versionsOf = (name: string) => history.filter(({ metadata }) => metadata.name === name);

/** Proof that berth had the chance to act. */
async function passes(count = 3) {
  const lists = () => cloud.calls.filter(({ path }) => LIST.path.test(path)).length;
  const before = lists();
  await expect.poll(lists).toBeGreaterThan(before + count);
}

test("the first sync is in the write that removes the uninitialized taint, and the flavor stays known", async () => {
  const metadata = {
    "berth:label:team": "payments",
    "berth:label:example.com:tier": "gold",
    "berth:annotation:owner": "Ops rota",
    "berth:taint:dedicated": "gpu:NoSchedule",
    other: "ignored",
  };
  const node = await join("first", { metadata, tags: ["ssd", "not a name"], flavor: "m1.large" });
  await passes();
  const [opened, ...later] = versionsOf("first").filter(isInitialized);
  expect(shownOn(opened)).toEqual({
    labels: { [own("team")]: "payments", "example.com/tier": "gold", "tag.berth-ccm.dev/ssd": "true" },
    annotations: { [own("owner")]: "Ops rota" },
    taints: [{ key: own("dedicated"), value: "gpu", effect: "NoSchedule" }],
    record: {
      version: 1,
      labels: ["example.com/tier", own("team"), "tag.berth-ccm.dev/ssd"],
      annotations: [own("owner")],
      taints: [`${own("dedicated")}:NoSchedule`],
    },
  });
  expect(opened.metadata.labels["node.kubernetes.io/instance-type"]).toBe("m1.large");
  expect([later, await node.warnings()]).toEqual([[], []]);
});

test("what is wanted is added, changed, restored and removed, and nothing else is touched", async () => {
  const mine = { [own("mine")]: "kept" };
  const node = await join("owned", {}, { labels: mine });
  await node.set({ "berth:label:team": "a", "berth:annotation:owner": "b" }, ["ssd"]);
  const labels = { ...mine, [own("team")]: "a", "tag.berth-ccm.dev/ssd": "true" };
  await expect.poll(node.shown).toMatchObject({ labels, annotations: { [own("owner")]: "b" } });

  await k8s.patchNode("owned", { metadata: { labels: { [own("team")]: "edited", "tag.berth-ccm.dev/ssd": null } } });
  await expect.poll(node.shown).toMatchObject({ labels });
  await node.set({ "berth:label:team": "c" });
  await expect.poll(node.shown).toMatchObject({ labels: { [own("team")]: "c" } });
  await node.set({});
  await expect.poll(node.shown).toEqual({ ...BARE, labels: mine });
});

test("a foreign label is neither changed nor adopted, and one that differs is told of once", async () => {
  const labels = { [own("same")]: "v", [own("differs")]: "theirs" };
  const node = await join("foreign", { metadata: { "berth:label:same": "v", "berth:label:differs": "v" } }, { labels });
  await expect.poll(node.warnings).toEqual(["SyncConflict"]);
  expect(await metric(ccm, "berth_node_sync_problems", "SyncConflict")).toBe(1);
  await passes();
  await node.set({});
  await expect.poll(() => metric(ccm, "berth_node_sync_problems", "SyncConflict")).toBe(0);
  expect([await node.shown(), await node.warnings()]).toEqual([{ ...BARE, labels }, ["SyncConflict"]]);
});

test("an invalid value and a refused key each give one Warning, and the other entries apply", async () => {
  const node = await join("bad", { metadata: { "berth:label:team": "good" } });
  const zone = "topology.kubernetes.io/zone";
  await node.set({
    "berth:label:team": "not good",
    [`berth:label:${zone.replace("/", ":")}`]: "x",
    "berth:label:b": "v",
  });
  await expect.poll(node.warnings).toEqual(["SyncInvalid", "SyncRefused"]);
  await expect.poll(node.shown).toMatchObject({ labels: { [own("team")]: "good", [own("b")]: "v" } });
  await passes();
  expect((await k8s.getNode("bad")).metadata.labels[zone]).toBe("az1");
  expect((await node.shown()).record.labels).toEqual([own("b"), own("team")]);
  expect(await node.warnings()).toEqual(["SyncInvalid", "SyncRefused"]);
});

test("an untainted Node gets its first taints, and one key's two effects come and go apart", async () => {
  const node = await join("taints");
  await k8s.patchNode("taints", { spec: { taints: null } });
  const [hard, soft] = ["NoSchedule", "PreferNoSchedule"].map((effect) => ({ key: own("spot"), effect }));
  const taints = async () => (await k8s.getNode("taints")).spec.taints;
  await node.set({ "berth:taint:spot": ":PreferNoSchedule,:NoSchedule" });
  await expect.poll(taints).toEqual([hard, soft]);

  const foreign = { key: own("spot"), effect: "NoExecute", timeAdded: "2026-01-01T00:00:00Z" };
  await k8s.patchNode("taints", { spec: { taints: [hard, foreign, soft] } });
  await node.set({ "berth:taint:spot": ":PreferNoSchedule" });
  await expect.poll(taints).toEqual([foreign, soft]);
  await node.set({});
  await expect.poll(taints).toEqual([foreign]);
});

test.each([
  [
    "forged",
    JSON.stringify({ labels: ["node-restriction.kubernetes.io/pci"], taints: ["other.test/a:NoSchedule"] }),
    "SyncRefused",
  ],
  ["unreadable", "{", "SyncInvalid"],
])("a record that is %s removes nothing", async (name, record, reason) => {
  const node = await join(name, {}, { labels: { "node-restriction.kubernetes.io/pci": "yes" } });
  const taints = [{ key: "other.test/a", effect: "NoSchedule" }];
  await k8s.patchNode(name, { metadata: { annotations: { [SYNCED]: record } }, spec: { taints } });
  await expect.poll(node.warnings).toEqual([reason]);
  await expect.poll(async () => (await k8s.getNode(name)).metadata.annotations).toBeUndefined();
  expect(await k8s.getNode(name)).toMatchObject({
    metadata: { labels: { "node-restriction.kubernetes.io/pci": "yes" } },
    spec: { taints },
  });
});

test("a listing from before a Node's first sync does not undo it", async () => {
  const { id, providerID } = await cloud.createServer("late");
  const joinMeanwhile = async () => {
    await describeServer(cloud, id, { "berth:taint:dedicated": "db:NoSchedule" });
    await k8s.createNode("late", { providerID });
    await until("the Node to be initialised", () => k8s.initializedNode("late"));
  };
  cloud.fault({ ...LIST, times: 1 }, { after: joinMeanwhile });
  await expect.poll(() => k8s.initializedNode("late")).toBeDefined();
  await passes();
  expect(
    versionsOf("late")
      .filter(isInitialized)
      .map((node) => shownOn(node).taints.length),
  ).toEqual([1]);
});

test("a Node whose server is gone, and an unmanaged one, keep what they have", async () => {
  const metadata = { "berth:label:team": "a" };
  const [gone, unmanaged] = [await join("gone", { metadata }), await join("unmanaged", { metadata })];
  await k8s.patchNode("unmanaged", { metadata: { labels: { "berth-ccm.dev/unmanaged": "true" } } });
  await cloud.deleteServer(gone.id);
  await passes();
  await unmanaged.set({});
  await passes();
  for (const node of [gone, unmanaged]) expect((await node.shown()).labels[own("team")]).toBe("a");
});

test("a pass with nothing to change lists the servers and writes nothing", async () => {
  await join("steady", { metadata: { "berth:label:team": "a", "berth:taint:spot": ":NoSchedule" }, tags: ["ssd"] });
  await expect.poll(() => k8s.eventsOf("Node", "steady")).toHaveLength(1);
  await passes();
  const writes = () => metric(ccm, "rest_client_requests_total", 'method="PATCH"');
  const before = await writes();
  cloud.clearCalls();
  await passes(5);
  expect(await writes()).toBe(before);
  expect(new Set(cloud.calls.map(({ method, path }) => `${method} ${path}`))).toEqual(new Set(["GET /servers/detail"]));
});

test("a Nova outage removes nothing, and what changed meanwhile follows it", async () => {
  const node = await join("outage", { metadata: { "berth:label:team": "a", "berth:taint:spot": ":NoSchedule" } });
  await passes();
  const before = await k8s.getNode("outage");
  cloud.fault({ service: "nova" }, { status: 503, body: "Service Unavailable" });
  await expect.poll(() => ccm.output).toContain("Listing servers to sync Nodes failed");
  await node.set({});
  expect(await k8s.getNode("outage")).toEqual(before);
  cloud.clearFaults();
  await expect.poll(node.shown).toEqual(BARE);
});

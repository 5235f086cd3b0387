import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { occmAccount } from "../support/accounts.ts";
import { type CCM, ready, startCCM } from "../support/ccm.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { metric } from "../support/nodes.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { freePort, startCommand, tempDir, until } from "../support/process.ts";
import { type Answer, type Receiver, startReceiver, URL_TOKEN } from "../support/receiver.ts";
import { gate } from "../support/time.ts";

const INITIALIZATION = "berth-ccm.dev/InitializationHeld";
const DELETION = "berth-ccm.dev/DeletionHeld";
const CAP = 5;

let cluster: Cluster;
let cloud: Cloud;
let k8s: ReturnType<typeof objects>;
let receiver: Receiver;
let ccm: CCM;
/** Where the manual's receiver runs. */
let folder: string;
/** By Node. Others get no answer. */
const answers = new Map<string, (data) => Answer | Promise<Answer>>();

const allow = (additions = {}) => ({ body: { version: 1, decision: "allow", ...additions } });
const defer = (reason: string, retryAfterSeconds = 1) => ({
  body: { version: 1, decision: "defer", reason, retryAfterSeconds },
});
const calls = (name: string) => receiver.attempts.map(({ event }) => event).filter(({ subject }) => subject === name);
const conditionOf = async (name: string, type: string) =>
  (await k8s.getNode(name)).status.conditions.find((condition) => condition.type === type);
const shown = (name: string, type: string, reason: string) =>
  expect.poll(() => conditionOf(name, type)).toMatchObject({ status: "True", reason });
const hookEvents = async (name: string) =>
  (await k8s.eventsOf("Node", name)).filter(({ reason }) => reason.startsWith("Hook"));
const initialized = (name: string) => until(`${name} to be initialised`, () => k8s.initializedNode(name));
const deleted = (name: string) => expect.poll(() => k8s.getNode(name)).toBeUndefined();

async function newcomer(name: string, labels = {}, options = {}) {
  const server = await cloud.createServer(name, options);
  await k8s.createNode(name, { labels });
  return server;
}

async function orphan(name: string, labels = {}) {
  const id = randomUUID();
  await k8s.createNode(name, { labels, initialized: true, ready: false, providerID: `openstack:///${id}` });
  return id;
}

async function startManualReceiver() {
  const [, source = ""] = /```js\n(.*?)```/s.exec(readFileSync(repository("docs/hooks.md"), "utf8")) ?? [];
  const port = await freePort();
  folder = tempDir();
  writeFileSync(join(folder, "hook.mjs"), source);
  symlinkSync(repository("node_modules"), join(folder, "node_modules"));
  const env = { SECRET_FILE: receiver.secretFile, PORT: String(port) };
  const program = startCommand(process.execPath, ["hook.mjs"], { cwd: folder, env });
  await until("the manual's receiver", () => program.output.includes("listening"));
  return `http://127.0.0.1:${port}/`;
}

beforeAll(async () => {
  [cluster, cloud, receiver] = await Promise.all([
    startCluster(),
    startCloud("simulator", { settleMs: 0 }),
    startReceiver(),
  ]);
  k8s = objects(cluster);
  receiver.answer = ({ subject, data }) => answers.get(subject)?.(data) ?? "hang";
  const hook = (name: string, settings = {}) => {
    const { url, secretFile } = receiver;
    return { name, url, secretFile, nodeSelector: `hook=${name}`, timeout: "5m", ...settings };
  };
  const config = {
    nodeLifecycle: { confirmAfter: "300ms", maxDeletions: { count: CAP, percent: 0 } },
    nodeSync: { enabled: true },
    hooks: {
      beforeInitialize: [
        hook("plain"),
        hook("zone", { nodeSelector: "topology.kubernetes.io/zone=az2,node.berth-ccm.dev/team=ml" }),
        hook("rack", { nodeSelector: "node.berth-ccm.dev/rack=r7" }),
        hook("hasty", { timeout: "1s" }),
        hook("optional", { failurePolicy: "Ignore" }),
        hook("manual", { url: await startManualReceiver() }),
      ],
      beforeDelete: [hook("release"), hook("stuck")],
    },
  };
  const args = [
    "--controllers=cloud-node,cloud-node-lifecycle",
    "--use-service-account-credentials",
    "--node-monitor-period=100ms",
    "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
  ];
  await newcomer("witness");
  ccm = await ready(await startCCM({ cluster, cloud, config, args, env: (await occmAccount(cluster)).env }));
  await initialized("witness");
});

test("kubectl shows who holds a Node and why, heartbeats cause no call, and a Node let past is cleared", async () => {
  answers.set("held", () => defer(`burn-in\nat 40% (${URL_TOKEN})`, 3600));
  await newcomer("held", { hook: "plain" });
  await shown("held", INITIALIZATION, "HookDeferred");
  for (const isReady of [false, true, false, true]) await k8s.setReady("held", isReady);
  // These heartbeats replace every condition, so berth has to put its own back.
  await shown("held", INITIALIZATION, "HookDeferred");
  await expect.poll(() => hookEvents("held")).toMatchObject([{ reason: "HookDeferred", count: 1 }]);

  const described = await cluster.kubectl("describe", "node", "held");
  const message = 'The beforeInitialize hook "plain" holds the Node: burn-in at 40% \\(…\\)';
  expect(described).toMatch(new RegExp(`${INITIALIZATION} +True .* HookDeferred +${message}`));
  expect(described).toMatch(new RegExp(`Normal +HookDeferred .* cloud-node-controller +${message}`));
  expect(described).toMatch(/Taints: +node.cloudprovider.kubernetes.io\/uninitialized/);
  expect(await metric(ccm, "berth_hook_held_nodes", 'hook="plain"')).toBe(1);

  await k8s.patchNode("held", { spec: { taints: [] } });
  await expect.poll(async () => (await k8s.getNode("held")).status.conditions).toMatchObject([{ type: "Ready" }]);
  expect(await metric(ccm, "berth_hook_held_nodes", 'hook="plain"')).toBe(0);
  expect(calls("held")).toHaveLength(1);
});

test("hooks see the labels to come, and what the guard admits is in the write that removes the taint", async () => {
  const last = gate<Answer>();
  const first = allow({ labels: { rack: "r7", "node-role.kubernetes.io/control-plane": "" } });
  answers.set("gpu", ({ hook }) => (hook === "zone" ? first : last.promise));
  const server = await newcomer("gpu", {}, { zone: "az2", metadata: { "berth:label:team": "ml" } });
  await shown("gpu", INITIALIZATION, "HookPending");
  await expect.poll(async () => (await conditionOf("gpu", INITIALIZATION))?.message).toContain('"rack"');
  const before = await k8s.getNode("gpu");
  expect(before.metadata.labels).toBeUndefined();
  expect(calls("gpu").map(({ data }) => data.hook)).toEqual(["zone", "rack"]);
  expect(calls("gpu")[1]).toMatchObject({
    type: "dev.berth-ccm.hook.before-initialize",
    data: {
      version: 1,
      attempt: 1,
      node: "gpu",
      uid: before.metadata.uid,
      providerID: server.providerID,
      labels: { "node.berth-ccm.dev/rack": "r7" },
      addresses: expect.arrayContaining([{ type: "InternalIP", address: server.address }]),
    },
  });

  last.open(allow({ taints: [{ key: "gpu", effect: "NoSchedule" }] }));
  const { metadata, spec, status } = await initialized("gpu");
  expect(spec.taints).toContainEqual({ key: "node.berth-ccm.dev/gpu", effect: "NoSchedule" });
  expect(metadata.labels).toMatchObject({ "node.berth-ccm.dev/rack": "r7", "node.berth-ccm.dev/team": "ml" });
  expect(metadata.labels).not.toHaveProperty(["node-role.kubernetes.io/control-plane"]);
  expect(metadata.annotations["berth-ccm.dev/synced"]).not.toMatch(/rack|gpu/);
  expect(status.conditions).toMatchObject([{ type: "Ready" }]);
  await expect.poll(() => hookEvents("gpu")).toMatchObject([{ reason: "HookAdditionRefused", type: "Warning" }]);
});

test("a hook that hangs on more Nodes than there are workers delays no other Node", async () => {
  const names = Array.from({ length: 34 }, (_, n) => `slow-${n}`);
  for (const name of names) await newcomer(name, { hook: "plain" });
  await expect.poll(() => metric(ccm, "berth_hook_held_nodes", 'hook="plain"')).toBe(names.length);
  answers.set("quick", () => ({ status: 500 }));
  await newcomer("quick", { hook: "optional" });
  await initialized("quick");
  await expect.poll(() => hookEvents("quick")).toMatchObject([{ reason: "HookIgnored", type: "Warning" }]);
  await expect.poll(() => names.flatMap(calls)).toHaveLength(16);

  for (const name of names) await k8s.deleteNode(name);
  await expect.poll(() => metric(ccm, "berth_hook_held_nodes", 'hook="plain"')).toBe(0);
});

test.each<[string, Answer, string]>([
  ["hangs", "hang", "within 1 s"],
  ["redirects", { status: 307, headers: { location: "/elsewhere" } }, "HTTP 307"],
  ["floods", { body: "x".repeat(1_000_000) }, "larger than"],
  ["babbles", { body: `<h1>${URL_TOKEN}</h1>` }, "not a JSON object"],
])("a hook that %s holds its Node, and is asked again", async (name, answer, cause) => {
  answers.set(name, () => answer);
  await newcomer(name, { hook: "hasty" });
  await expect
    .poll(() => conditionOf(name, INITIALIZATION))
    .toMatchObject({ reason: "HookFailed", message: expect.stringContaining(cause) });
  answers.set(name, () => allow());
  await initialized(name);
  await expect.poll(() => hookEvents(name)).toMatchObject([{ reason: "HookFailed", type: "Warning", count: 1 }]);
});

test("the manual's receiver holds a Node until it has a rack", async () => {
  await newcomer("racked", { hook: "manual" });
  await shown("racked", INITIALIZATION, "HookDeferred");
  mkdirSync(join(folder, "racks"));
  writeFileSync(join(folder, "racks", "racked"), "r12\n");
  expect((await initialized("racked")).metadata.labels["node.berth-ccm.dev/rack"]).toBe("r12");
});

test("conditions that an earlier leader left are removed", async () => {
  const conditions = [INITIALIZATION, DELETION].map((type) => ({ type, status: "True", reason: "HookDeferred" }));
  const { status } = await k8s.getNode("witness");
  await cluster.api("PATCH", "/api/v1/nodes/witness/status", {
    status: { conditions: [...status.conditions, ...conditions] },
  });
  await expect.poll(async () => (await k8s.getNode("witness")).status.conditions).toEqual(status.conditions);
});

test("a deferred deletion shows in kubectl, and the server is looked for again after the allowance", async () => {
  answers.set("leaving", () => defer("the licence is in use"));
  const id = await orphan("leaving", { hook: "release" });
  await shown("leaving", DELETION, "HookDeferred");
  expect(await cluster.kubectl("describe", "node", "leaving")).toMatch(
    /DeletionHeld +True .* The beforeDelete hook "release" holds the Node: the licence is in use/,
  );
  const allowance = gate<Answer>();
  const earlier = calls("leaving").length;
  answers.set("leaving", () => allowance.promise);
  await expect.poll(() => calls("leaving").length).toBeGreaterThan(earlier);
  const asked = cloud.calls.length;
  allowance.open(allow());
  await deleted("leaving");
  expect(cloud.calls.slice(asked).map(({ path }) => path)).toContain(`/servers/${id}`);
  expect(calls("leaving")[0].type).toBe("dev.berth-ccm.hook.before-delete");
});

test("an allowance that comes after the Node was Ready again deletes nothing", async () => {
  const late = gate<Answer>();
  answers.set("flapping", () => late.promise);
  await orphan("flapping", { hook: "release" });
  await shown("flapping", DELETION, "HookPending");
  await k8s.setReady("flapping", true);
  await expect.poll(() => conditionOf("flapping", DELETION)).toBeUndefined();

  answers.set("flapping", () => defer("asked anew", 3600));
  await k8s.setReady("flapping", false);
  await shown("flapping", DELETION, "HookPending");
  late.open(allow());
  await shown("flapping", DELETION, "HookDeferred");
  expect(calls("flapping").map(({ data }) => data.attempt)).toEqual([1, 1]);
  await k8s.deleteNode("flapping");
});

test("an allowance lapses when the cloud gives no answer after it", async () => {
  const allowance = gate<Answer>();
  answers.set("doubted", () => allowance.promise);
  const id = await orphan("doubted", { hook: "release" });
  await shown("doubted", DELETION, "HookPending");
  answers.set("doubted", () => defer("asked anew", 3600));
  const mend = cloud.fault({ service: "nova", path: new RegExp(id) }, { status: 400 });
  allowance.open(allow());
  await expect
    .poll(() => k8s.eventsOf("Node", "doubted"))
    .toContainEqual(expect.objectContaining({ reason: "InstanceLookupFailed" }));
  mend();
  await shown("doubted", DELETION, "HookDeferred");
  await k8s.deleteNode("doubted");
});

test("a hook hears of no Node with a server, and of no more than the cap, while other Nodes still go", async () => {
  const { providerID } = await cloud.createServer("alive");
  await k8s.createNode("alive", { labels: { hook: "stuck" }, initialized: true, ready: false, providerID });
  const names = Array.from({ length: CAP + 1 }, (_, n) => `lost-${n}`);
  for (const name of names) await orphan(name, { hook: "stuck" });
  const reasons = async () => (await cluster.api("GET", "/api/v1/events")).items.map(({ reason }) => reason);
  await expect.poll(reasons).toContain("NodeDeletionPaused");
  await orphan("unhooked");
  await deleted("unhooked");
  await expect.poll(() => names.flatMap(calls)).toHaveLength(CAP);
  expect(calls("alive")).toEqual([]);
});

test("every call was validly signed, and neither secret nor URL path was shown", async () => {
  expect(receiver.invalid).toEqual([]);
  expect(await metric(ccm, "berth_hook_calls_total", 'hook="hasty",result="error"')).toBeGreaterThanOrEqual(4);
  const objectsShown = await Promise.all(["nodes", "events"].map((kind) => cluster.api("GET", `/api/v1/${kind}`)));
  const everything = ccm.output + (await ccm.get("/metrics")).body + JSON.stringify(objectsShown);
  expect(everything).toContain("HookFailed");
  expect(everything).not.toContain(URL_TOKEN);
  expect(everything).not.toContain(receiver.secret.slice("whsec_".length));
});

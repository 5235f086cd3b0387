import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { metric, nodeBench } from "../support/nodes.ts";
import { startRelay } from "../support/relay.ts";

const bench = nodeBench();
const SHUTDOWN = { key: "node.cloudprovider.kubernetes.io/shutdown", effect: "NoSchedule" };
const RECORD = "berth-ccm.dev/instance";
const NOT_FOUND = { status: 404, body: { itemNotFound: { code: 404, message: "Instance could not be found." } } };
const ONE_SERVER = { service: "nova", path: /^\/servers\/(?!detail)/ } as const;
/** At 100 ms between looks, this many take longer than `confirmAfter` twice over. */
const AMPLE = 8;

/** Every call to the cloud is then the lifecycle controller's. */
const ALONE = { controllers: "cloud-node-lifecycle" };

const start = (settings = {}, options = {}) =>
  bench.start({ config: { nodeLifecycle: { confirmAfter: "300ms", ...settings } }, ...options });

/** An initialised Node with a running server. */
async function machine(name: string, ready = true) {
  const server = await bench.cloud.createServer(name);
  await bench.k8s.createNode(name, { initialized: true, ready, providerID: server.providerID });
  return server;
}

/** An initialised Node that is down, and whose server is gone. */
const orphan = (name: string, options = {}) =>
  bench.k8s.createNode(name, {
    initialized: true,
    ready: false,
    providerID: `openstack:///${randomUUID()}`,
    ...options,
  });

const taintsOf = async (name: string) => (await bench.k8s.getNode(name)).spec.taints ?? [];
const remaining = (...names: string[]) => expect.poll(bench.names).toEqual(names);

async function allRemain(...names: string[]) {
  await bench.looks(AMPLE);
  expect(await bench.names()).toEqual(names);
}

test("a Node goes once it is down and its server has been gone for confirmAfter, and not while it is Ready", async () => {
  const { cloud, k8s } = bench;
  await machine("witness");
  const { id, providerID } = await machine("gone");
  await cloud.deleteServer(id);
  await start({ confirmAfter: "1500ms" });
  await bench.event("gone", "InstanceNotFound");

  const down = performance.now();
  await k8s.setReady("gone", "Unknown");
  await remaining("witness");
  expect(performance.now() - down).toBeGreaterThanOrEqual(1500);
  expect(await bench.event("gone", "DeletingNode")).toMatchObject({
    message: expect.stringContaining(providerID),
    source: { component: "cloud-node-lifecycle-controller" },
  });
});

test("a stopped server's Node is tainted until it is Ready again, and a shelved one's just stays", async () => {
  const { cloud, k8s } = bench;
  const stopped = await machine("stopped", false);
  await cloud.stopServer(stopped.id);
  await cloud.shelveServer((await machine("shelved", false)).id);
  const before = await taintsOf("stopped");
  await start();
  await expect.poll(() => taintsOf("stopped")).toEqual([...before, SHUTDOWN]);
  await cloud.startServer(stopped.id);
  await bench.looks(AMPLE);
  await allRemain("shelved", "stopped");
  expect(await taintsOf("stopped")).toContainEqual(SHUTDOWN);
  expect(await taintsOf("shelved")).toEqual(before);
  await k8s.setReady("stopped", true);
  await expect.poll(() => taintsOf("stopped")).toEqual(before);
});

test("with deleteNodes off, Nodes stay and shutdown taints still come", async () => {
  await bench.cloud.stopServer((await machine("stopped", false)).id);
  await orphan("gone");
  await start({ deleteNodes: false });
  await expect.poll(() => taintsOf("stopped")).toContainEqual(SHUTDOWN);
  await bench.looks(AMPLE);
  await allRemain("gone", "stopped");
  expect(JSON.stringify(await bench.k8s.eventsOf("Node", "gone"))).toContain("deleteNodes is false");
});

test("Nova's 404 for a running server removes no Node, since the list disagrees", async () => {
  await machine("witness");
  await machine("down", false);
  bench.cloud.fault(ONE_SERVER, NOT_FOUND);
  await start();
  await expect.poll(() => bench.cloud.calls.filter(({ path }) => path === "/servers/detail").length).toBeGreaterThan(2);
  await allRemain("down", "witness");
});

test("a list that leaves out a running server removes no Node", async () => {
  const { cloud } = bench;
  const { id } = await machine("witness");
  const down = ["a", "b", "c", "d"];
  for (const name of down) await machine(name, false);
  const { server } = await cloud.must("nova", "GET", `/servers/${id}`);
  cloud.fault({ path: /^\/servers\/detail/ }, { status: 200, body: { servers: [server] } });
  await start({}, ALONE);
  await bench.looks(3 * AMPLE);
  await allRemain(...down, "witness");
});

test.each([
  ["a proxy's 404", { status: 404, body: "<h1>Not Found</h1>" }, /404/],
  ["rejected credentials", { status: 401, body: { error: { code: 401, message: "Authentication required" } } }, /401/],
  ["an unreachable cloud", "reset", /reach|reset|hang up/i],
] as const)("%s: one Warning, and the Node stays until the cloud itself answers", async (_, fault, cause) => {
  await machine("witness");
  await orphan("gone");
  const mend = bench.cloud.fault({ service: "nova" }, fault);
  const ccm = await start({}, ALONE);
  expect((await bench.event("gone", "InstanceLookupFailed")).message).toMatch(cause);
  await expect.poll(() => bench.cloud.calls.filter(({ service }) => service === "nova").length).toBeGreaterThan(4);
  expect(await bench.k8s.eventsOf("Node", "gone")).toMatchObject([{ count: 1 }]);
  expect(await metric(ccm, "rest_client_requests_total", 'method="DELETE"')).toBe(0);
  mend();
  await remaining("witness");
});

test("credentials for another project delete nothing, even if it has servers of the same names", async () => {
  await machine("up");
  await machine("down", false);
  const other = await bench.cloud.newProject();
  for (const name of ["up", "down"]) await other.createServer(name);
  await start({}, { cloud: other });
  expect((await bench.event("down", "NodeDeletionUnconfirmed")).message).toContain("credentials");
  await allRemain("down", "up");
  expect(await bench.event("down", "NodeDeletionUnconfirmed")).toMatchObject({ count: 1 });
});

test("Nodes that are not known to be this cloud's are never deleted", async () => {
  const { k8s } = bench;
  await machine("witness");
  await orphan("unmanaged", { labels: { "berth-ccm.dev/unmanaged": "true" } });
  await orphan("uninitialized", { initialized: false });
  await orphan("aws", { providerID: "aws:///eu-west-1a/i-1" });
  await orphan("region", { providerID: `openstack://RegionTwo/${randomUUID()}` });
  await orphan("malformed", { providerID: randomUUID() });
  await orphan("misnamed", { providerID: undefined });
  const kept = await bench.names();
  await orphan("gone");
  await start();
  await remaining(...kept);
  await allRemain(...kept);
  expect(await k8s.eventsOf("Node", "unmanaged")).toEqual([]);
  expect((await bench.event("misnamed", "InstanceNotFound")).message).toContain('No server is named "misnamed"');
  for (const name of kept) for (const { count } of await k8s.eventsOf("Node", name)) expect(count).toBe(1);
});

test("a Node without a providerID goes with its recorded server, across a restart, but not when that is renamed", async () => {
  const { cloud, k8s } = bench;
  const deleted = await cloud.createServer("deleted");
  await k8s.createNode("deleted", { initialized: true });
  const first = await start();
  await expect.poll(async () => (await k8s.getNode("deleted")).metadata.annotations).toBeDefined();
  await first.stop();
  const { uid, annotations } = (await k8s.getNode("deleted")).metadata;
  const record = { version: 1, nodeUID: uid, providerID: deleted.providerID };
  expect(JSON.parse(annotations[RECORD])).toEqual(record);
  await orphan("copy", { providerID: undefined, annotations });

  const { providerID } = await cloud.createServer("named-otherwise-now");
  const nodeUID = (await orphan("renamed", { providerID: undefined })).metadata.uid;
  const renamed = JSON.stringify({ version: 1, nodeUID, providerID });
  await k8s.patchNode("renamed", { metadata: { annotations: { [RECORD]: renamed } } });

  await cloud.deleteServer(deleted.id);
  await k8s.setReady("deleted", false);
  await start();
  await remaining("copy", "renamed");
  await bench.looks(2 * AMPLE);
  await allRemain("copy", "renamed");
});

test("past the cap berth pauses and warns, at one list a pass", async () => {
  await machine("witness");
  for (let index = 0; index < 8; index++) await orphan(`gone-${index}`);
  const ccm = await start({}, ALONE);
  await expect.poll(bench.names).toHaveLength(6);
  for (const name of (await bench.names()).slice(0, 5)) {
    expect((await bench.event(name, "NodeDeletionPaused")).message).toContain("nodeLifecycle.maxDeletions");
  }
  expect(await metric(ccm, "berth_node_deletions_withheld", "Paused")).toBe(5);
  bench.cloud.clearCalls();
  await bench.looks(AMPLE);
  expect(await bench.names()).toHaveLength(6);
  expect(new Set(bench.cloud.calls.map(({ path }) => path))).toEqual(new Set(["/servers/detail"]));
});

test("deletion goes on when the window has passed", async () => {
  await machine("witness");
  for (const name of ["a", "b"]) await orphan(name);
  const began = performance.now();
  await start({ maxDeletions: { count: 1, percent: 0, window: "4s" } });
  await remaining("witness");
  expect(performance.now() - began).toBeGreaterThanOrEqual(4000);
});

test.each([
  ["has turned Ready", () => bench.k8s.setReady("raced", true)],
  ["was registered anew", () => bench.k8s.deleteNode("raced").then(() => orphan("raced", { ready: true }))],
])("a Node that %s is not deleted, although berth's watch has not shown it", async (_, change) => {
  const { cloud, cluster } = bench;
  await machine("witness");
  await orphan("raced");
  const relay = await startRelay(cluster.url);
  cloud.fault(
    { path: /^\/servers\/detail/, times: 1 },
    {
      async after() {
        relay.stallWatches();
        await change();
      },
    },
  );
  const ccm = await start({}, { args: [`--master=${relay.url}`], ...ALONE });
  await expect.poll(() => metric(ccm, "rest_client_requests_total", 'code="409"')).toBeGreaterThan(0);
  expect(await bench.names()).toEqual(["raced", "witness"]);
});

test("a role that may not delete Nodes gives a Warning that says so", async () => {
  const { cluster } = bench;
  const role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/berth-ccm";
  const { rules } = await cluster.api("GET", role);
  onTestFinished(() => cluster.api("PATCH", role, { rules }));
  const limited = rules
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== "delete") }))
    .filter(({ verbs }) => verbs.length > 0);
  await cluster.api("PATCH", role, { rules: limited });
  await expect.poll(() => cluster.berthMay({ verb: "delete", resource: "nodes" })).toBe(false);
  await machine("witness");
  await orphan("gone");
  await start();
  expect((await bench.event("gone", "DeletingNodeFailed")).message).toMatch(/role may delete Nodes.*403/);
  await cluster.api("PATCH", role, { rules });
  await remaining("witness");
});

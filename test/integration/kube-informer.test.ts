import { beforeAll, beforeEach, expect, test } from "vitest";
import { Informer } from "../../pkg/kube/informer.ts";
import { Informers } from "../../pkg/kube/informers.ts";
import { nodes, services } from "../../pkg/kube/resources.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { connectAsBerth } from "../support/kube.ts";
import { objects } from "../support/objects.ts";

let cluster: Cluster;
let k8s: ReturnType<typeof objects>;

beforeAll(async () => {
  cluster = await startCluster();
  k8s = objects(cluster);
});
beforeEach(() => cluster.api("DELETE", "/api/v1/nodes"));

/** A synced informer of Nodes, with what it has reported: `+name`, `~name` or `-name`. */
async function startInformer(options = {}) {
  const berth = await connectAsBerth(cluster);
  const informer = new Informer(berth.client, nodes, berth.env, options);
  const changes: string[] = [];
  informer.onChange((previous, current) => {
    changes.push(current ? `${previous ? "~" : "+"}${current.metadata.name}` : `-${previous?.metadata.name}`);
  });
  const running = informer.run(berth.signal);
  await informer.synced(berth.signal);
  return { ...berth, informer, changes, running };
}

const step = (value: string) => ({ metadata: { labels: { step: value } } });

test("creations, changes and deletions are reported in order, and stopping ends the run", async () => {
  await k8s.createNode("a");
  const { changes, informer, stop, running, log } = await startInformer();
  await k8s.createNode("b");
  await k8s.patchNode("a", { metadata: { annotations: { text: "ü✓".repeat(40_000) } } });
  await k8s.deleteNode("b");
  await expect.poll(() => changes).toEqual(["+a", "+b", "~a", "-b"]);
  expect(informer.get("a")?.metadata.annotations?.text).toBe("ü✓".repeat(40_000));
  stop.abort();
  await running;
  expect(log()).toBe("");
});

test("a list of more than one page is whole before the informer counts as synced", async () => {
  for (let batch = 0; batch < 13; batch++) {
    await Promise.all(Array.from({ length: 20 }, (_, index) => k8s.createNode(`n-${batch}-${index}`)));
  }
  const { informer, client, signal } = await startInformer();
  expect(informer.size).toBe(260);
  const other = await connectAsBerth(cluster);
  expect((await other.client.list(nodes, signal)).items).toHaveLength(260);
  expect(await other.requests("GET")).toBe(2);
  expect(informer.get("n-12-19")).toEqual(await client.get(nodes, { name: "n-12-19" }, signal));
});

test("a broken watch resumes where it was, and misses no change", async () => {
  const { changes, relay } = await startInformer();
  relay.cut();
  await k8s.createNode("brief");
  await k8s.deleteNode("brief");
  relay.mend();
  await expect.poll(() => changes).toEqual(["+brief", "-brief"]);
});

test("after a restart of the API server, a new list makes up for the changes that it forgot", async () => {
  for (const name of ["changed", "deleted", "recreated", "same"]) await k8s.createNode(name);
  const { changes, informer, relay, log } = await startInformer();
  changes.length = 0;
  relay.cut();
  await k8s.patchNode("changed", step("2"));
  await k8s.deleteNode("deleted");
  await k8s.deleteNode("recreated");
  const { metadata } = await k8s.createNode("recreated");
  await cluster.restartApiServer();
  expect(log()).toContain("Cannot read from the Kubernetes API; retrying");
  expect(informer.size).toBe(4);

  relay.mend();
  await expect.poll(() => changes).toEqual(["~changed", "-deleted", "-recreated", "+recreated"]);
  expect(log()).toMatch(/listing again.*410/);
  expect(informer.get("recreated")?.metadata.uid).toBe(metadata.uid);
  await k8s.createNode("later");
  await expect.poll(() => changes.at(-1)).toBe("+later");
});

test("a connection that dies in silence is replaced", async () => {
  const { changes, relay, log } = await startInformer({ idleMs: 1500 });
  await k8s.createNode("before");
  await expect.poll(() => changes).toEqual(["+before"]);
  relay.silence();
  await k8s.createNode("after");
  await expect.poll(() => changes).toEqual(["+before", "+after"]);
  expect(log()).toContain("went silent");
});

test("a watch that lasted is opened again without back-off, even if nothing happened on it", async () => {
  const { client, env, signal, log } = await connectAsBerth(cluster);
  const pauses: number[] = [];
  const after = (ms, callback) => (pauses.push(ms), env.clock.after(ms, callback));
  void new Informer(client, services, { ...env, clock: { ...env.clock, after } }, { idleMs: 1100 }).run(signal);
  await expect.poll(() => log().match(/went silent/g)?.length).toBeGreaterThanOrEqual(3);
  expect(pauses).toEqual([]);
});

test("one's own write shows at once, and the lagging watch never takes it back", async () => {
  await k8s.createNode("a");
  const { informer, relay, changes } = await startInformer();
  const { client, signal } = await connectAsBerth(cluster);
  const write = (value) => client.patch(nodes, { name: "a" }, { type: "merge", body: step(value) }, signal);
  relay.cut();
  const first = await write("1");
  informer.observe(await write("2"));
  informer.observe(first);
  expect(informer.get("a")?.metadata.labels).toEqual({ step: "2" });

  relay.mend();
  await k8s.createNode("marker");
  await expect.poll(() => changes).toEqual(["+a", "~a", "+marker"]);
});

test("a late reply does not bring a deleted object back", async () => {
  await k8s.createNode("a");
  const { informer, client, signal } = await startInformer();
  const reply = await client.patch(nodes, { name: "a" }, { type: "merge", body: step("1") }, signal);
  await k8s.deleteNode("a");
  await expect.poll(() => informer.size).toBe(0);
  informer.observe(reply);
  expect(informer.size).toBe(0);
});

test("a handler that throws harms neither the cache nor other handlers", async () => {
  const { informer, log } = await startInformer();
  const seen: unknown[] = [];
  informer.onChange(() => {
    throw new Error("broken");
  });
  informer.onChange((_, current) => seen.push(current?.metadata.name));
  await k8s.createNode("a");
  await k8s.createNode("b");
  await expect.poll(() => seen).toEqual(["a", "b"]);
  expect(log()).toContain('A change handler failed resource="nodes" name="a" error="broken"');
});

test("informers are shared, and a kind that the role may not list never counts as synced", async () => {
  const { client, env, signal, stop, log } = await connectAsBerth(cluster);
  const informers = new Informers(client, env);
  expect(informers.of(services)).toBe(informers.of(services));
  const running = informers.run(signal);
  await informers.synced(signal);
  expect(informers.of(services).get("default/kubernetes")).toMatchObject({ kind: "Service" });

  informers.of({ apiVersion: "v1", kind: "Secret", plural: "secrets" });
  const synced = informers.synced(signal).catch(() => "never");
  await expect.poll(log).toContain('cannot list resource \\"secrets\\"');
  stop.abort();
  expect(await synced).toBe("never");
  await running;
});

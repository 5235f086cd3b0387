import { expect, test } from "vitest";
import { createPoolScene, ip, keyOf } from "../../../test/support/pool-scene.ts";

const signal = new AbortController().signal;

test("answers an ADD once the lease is on disk and on the data path, with the host as the gateway", async () => {
  const scene = await createPoolScene();
  const sandbox = { pod: "default/web", netns: "/run/netns/a" };
  const answer = await scene.pool.add(keyOf("a"), sandbox, signal);
  expect(answer).toEqual({ kind: "leased", address: ip(2), prefixLength: 24, gateway: ip(1) });
  expect(scene.host.wired).toEqual(new Set([ip(2)]));
  expect(scene.onDisk()).toEqual({
    version: 1,
    leases: [{ ...keyOf("a"), ...sandbox, address: ip(2), leasedAt: scene.clock.now() }],
    recovered: [],
    freedAt: {},
    releasing: [],
    dropped: [],
  });
  expect(await scene.pool.add(keyOf("a", "net1"), sandbox, signal)).toMatchObject({ address: ip(3) });
});

test("gives out the address that has been free longest, and none within 30 s of its DEL", async () => {
  const scene = await createPoolScene(3);
  await Promise.all([scene.add("a"), scene.add("b")]);
  await scene.pool.del(keyOf("b"));
  scene.clock.advance(1);
  await scene.pool.del(keyOf("a"));
  expect(scene.host.wired).toEqual(new Set());
  await scene.restart();
  await scene.review();

  expect(await scene.add("c")).toBe(ip(4));
  expect(await scene.addOrGiveUp("d")).toContain("1 leased, 2 cooling");
  scene.clock.advance(20_000);
  expect([await scene.add("d"), await scene.add("e")]).toEqual([ip(3), ip(2)]);
});

test("a waiting ADD counts as demand, and is answered when the pool grows", async () => {
  const scene = await createPoolScene(4, { minFreePercent: 0 });
  await Promise.all(["a", "b", "c", "d"].map((name) => scene.add(name)));
  const waiting = scene.add("e");
  await scene.review();
  expect((await scene.reviewAfter(1000)).spec).toEqual({ requestedIPCount: 8, releasedIPs: [] });
  expect(await scene.metrics()).toContain("berth_node_pool_waiting_adds 1");

  scene.publish([...scene.config.status.ips, ip(9)]);
  await scene.review();
  expect(await waiting).toBe(ip(9));
  expect(await scene.metrics()).toContain('berth_node_pool_add_duration_seconds_sum{result="leased"} 1');
});

test("a DEL, or the plugin's going away, ends a waiting ADD without a lease", async () => {
  const scene = await createPoolScene(0);
  const plugin = new AbortController();
  const answers = Promise.all([scene.add("a"), scene.add("b", "b", plugin.signal)]);
  await scene.drain();
  plugin.abort();
  await scene.pool.del(keyOf("a"));
  scene.publish([ip(2), ip(3)]);
  await scene.review();
  expect(await answers).toEqual([expect.stringContaining("was deleted"), expect.stringContaining("given up")]);
  expect(await scene.metrics()).toContain('berth_node_pool_addresses{state="free"} 2');
});

test.each([
  ["podIPs.maxIPs is 1", 1, []],
  ["10.40.0.0/24 is exhausted", 9, [{ type: "SubnetExhausted", status: "True" }]],
  ["over quota", 9, [{ type: "Ready", status: "False", message: "over quota" }]],
  ["has yet to add more", 9, []],
])("an empty pool says why: %s", async (why, maxIPs, conditions) => {
  const scene = await createPoolScene(1, { maxIPs });
  scene.config.status.conditions = conditions;
  await scene.review();
  await scene.add("a");
  expect(await scene.addOrGiveUp("b")).toContain(why);
  expect(scene.pool.status()).toBeUndefined();
});

test("GC frees only this network's leases that are not listed", async () => {
  const scene = await createPoolScene();
  await Promise.all([scene.add("kept"), scene.add("stale")]);
  await scene.pool.add({ ...keyOf("stale"), network: "other" }, { netns: "/run/netns/stale" }, signal);
  await scene.pool.gc("berth", [{ containerID: "kept", ifName: "eth0" }]);
  expect(scene.onDisk().leases).toMatchObject([{ containerID: "kept" }, { network: "other" }]);
});

test("a DEL succeeds before the pool is known, and while the data path fails", async () => {
  const scene = await createPoolScene();
  await scene.add("a");
  await scene.restart();
  scene.host.failure = "no ip";
  await scene.pool.del(keyOf("a"));
  expect(scene.onDisk().leases).toEqual([]);
});

test("in a full pool, the address that a pod still reports goes to its next sandbox and to no other pod", async () => {
  const scene = await createPoolScene(1, { maxIPs: 1 });
  scene.pods.set("default/web", await scene.add("before-reboot", "default/web"));
  await scene.pool.del(keyOf("before-reboot"));
  await scene.reviewAfter(30_000);
  expect(await scene.addOrGiveUp("x", "default/other")).toContain("1 reserved");
  expect(await scene.add("after-reboot", "default/web")).toBe(ip(2));
});

// Failures that users reported in the public issues of Azure/azure-container-networking.
import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createPoolScene, ip, ips, keyOf } from "../../../test/support/pool-scene.ts";

test("Azure 885: a late DEL of a pod's old sandbox leaves its new sandbox the address", async () => {
  const scene = await createPoolScene(2);
  await scene.add("old", "default/web-0");
  const address = await scene.add("new", "default/web-0");

  await scene.pool.del(keyOf("old"));
  await scene.pool.del(keyOf("old"));
  await scene.reviewAfter(30_000);

  expect(await scene.pool.check(keyOf("new"))).toMatchObject({ kind: "leased", address });
  expect(await scene.add("other")).not.toBe(address);
  expect(await scene.addOrGiveUp("one-too-many")).toContain("2 leased");
});

test("Azure 1259: a restart right after a reply gives no address out twice, though no pod reports one", async () => {
  const scene = await createPoolScene(4);
  const before = [await scene.add("a"), await scene.add("b")];
  await scene.restart();

  const early = scene.add("c");
  await scene.drain();
  expect(scene.pool.waitingAdds).toEqual(["c"]);
  await scene.review();

  expect([...before, await early, await scene.add("d")]).toEqual(ips(4));
  expect(await scene.add("a")).toBe(before[0]);
});

test("Azure 4829: overlapping ADDs and DELs, and a failed write, leave memory and disk in agreement", async () => {
  const scene = await createPoolScene(16);
  const names = ["a", "b", "c", "d", "e", "f", "g", "h"];
  const everyOther = names.filter((_, index) => index % 2 === 0);
  await Promise.all(everyOther.map((name) => scene.add(name)));
  await Promise.all(
    names.flatMap((name) => {
      const calls = [() => scene.add(name), () => scene.pool.del(keyOf(name))];
      return (name < "e" ? calls : calls.toReversed()).map((call) => call());
    }),
  );

  const obstacle = join(scene.directory, ".leases.json.new");
  mkdirSync(obstacle);
  await expect(scene.add("a")).rejects.toThrow("EISDIR");
  await expect(scene.pool.del(keyOf("e"))).rejects.toThrow("EISDIR");
  rmdirSync(obstacle);

  const checks = () => Promise.all(names.map((name) => scene.pool.check(keyOf(name))));
  const inMemory = await checks();
  expect(names.filter((_, index) => inMemory[index]?.kind === "leased")).toEqual(["e", "f", "g", "h"]);
  await scene.restart();
  await scene.review();
  expect(await checks()).toEqual(inMemory);
});

test("Azure 4497: sandboxes that are recreated without a DEL do not drain the pool", async () => {
  const scene = await createPoolScene(4, { maxIPs: 4 });
  for (const sandbox of ["first", "second", "third", "fourth"]) {
    scene.pods.set("default/web", await scene.add(sandbox, "default/web"));
  }
  scene.host.namespaces.add("/run/netns/fourth");
  expect(await scene.addOrGiveUp("other")).toContain("4 leased");

  await scene.reviewAfter(120_000);
  await scene.reviewAfter(30_000);

  expect(scene.onDisk().leases).toMatchObject([{ containerID: "fourth", address: ip(5) }]);
  expect([await scene.add("x"), await scene.add("y"), await scene.add("z")]).toEqual(ips(3));
  expect(await scene.metrics()).toContain('berth_node_pool_leases_ended_total{by="reclaim"} 3');
});

import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { createPoolScene, ip, ips, keyOf } from "../../../test/support/pool-scene.ts";

/** A pool of 8 with one lease, whose agent has just listed the next four addresses. */
async function shrinking(options = {}) {
  const scene = await createPoolScene(8);
  await scene.add("a");
  const { spec } = await scene.reviewAfter(60_000, options);
  expect(spec).toEqual({ requestedIPCount: 4, releasedIPs: ips(5).slice(1) });
  return { scene, spec, rest: [ip(2), ip(7), ip(8), ip(9)] };
}

test("a release that could not be written is repeated, also after a restart, and marks no more", async () => {
  const { scene, spec } = await shrinking({ write: false });
  expect((await scene.review({ write: false })).spec).toEqual(spec);
  await scene.restart();
  expect((await scene.review()).spec?.releasedIPs).toEqual(spec?.releasedIPs);
  expect(await scene.add("b")).toBe(ip(7));
});

test("a listed address stays listed and unleased though demand returns and the lease file is lost", async () => {
  const { scene, spec } = await shrinking();
  rmSync(scene.file);
  scene.pods.set("a", ip(2));
  await scene.restart();
  await scene.review();
  await Promise.all(["b", "c", "d"].map((name) => scene.add(name)));
  expect(await scene.addOrGiveUp("e")).toContain("4 releasing");
  await scene.review();
  await scene.reviewAfter(1000);
  expect(scene.config.spec).toEqual({ requestedIPCount: 8, releasedIPs: spec?.releasedIPs });
});

test("an address that is handed back is usable only once the controller has seen it dropped", async () => {
  const { scene, rest } = await shrinking();
  const listing = scene.config.metadata.generation;
  scene.publish(rest);
  expect((await scene.review()).spec?.releasedIPs).toEqual([]);
  await Promise.all(["b", "c", "d"].map((name) => scene.add(name)));

  scene.publish([...rest, ip(3)], listing);
  await scene.review({ write: false });
  expect(await scene.addOrGiveUp("e")).toContain("1 releasing");
  scene.publish([...rest, ip(3)]);
  await scene.review();
  expect(await scene.add("e")).toBe(ip(3));
});

test("takes a leased address off the list if someone has put it there", async () => {
  const scene = await createPoolScene();
  scene.config.spec.releasedIPs = [await scene.add("a")];
  expect((await scene.review()).spec?.releasedIPs).toEqual([]);
});

test("serves on while its NodeNetworkConfig is made again, and then repeats its request", async () => {
  const { scene, spec } = await shrinking();
  scene.configExists = false;
  expect((await scene.review()).spec).toBeUndefined();
  expect(await scene.add("b")).toBe(ip(7));

  scene.configExists = true;
  Object.assign(scene.config, { metadata: { generation: 1 }, spec: { requestedIPCount: 0, releasedIPs: [] } });
  scene.publish(ips(8));
  expect((await scene.review()).spec).toEqual(spec);
});

test("a new port voids the old addresses", async () => {
  const scene = await createPoolScene();
  await scene.add("a");
  scene.nic = { portID: "new", state: "Present", link: "ens5" };
  await scene.review();
  expect(await scene.addOrGiveUp("b")).toContain("has not published");

  Object.assign(scene.config.status, { portID: "new", ips: [ip(50), ip(51)] });
  await scene.review();
  expect(await scene.pool.check(keyOf("a"))).toMatchObject({ why: expect.stringContaining("no longer in the pool") });
  expect(scene.host.wired).toEqual(new Set());
  expect(await scene.add("a")).toBe(ip(50));
});

test("grants nothing once the controller has withdrawn the port's addresses", async () => {
  const scene = await createPoolScene();
  Object.assign(scene.config.status, { ips: undefined });
  await scene.review();
  expect(await scene.addOrGiveUp("a")).toContain("has not published");
});

test("a Static pool releases nothing, and the host's address is never leased", async () => {
  const scene = await createPoolScene(4, { mode: "Static", maxIPs: 2 });
  scene.publish([ip(1), ...ips(4)]);
  await scene.reviewAfter(600_000);
  expect(scene.config.spec).toEqual({ requestedIPCount: 2, releasedIPs: [] });
  expect(await scene.add("a")).toBe(ip(2));
});

test("a pool that is being removed grants nothing, and keeps its pods' data path until they are gone", async () => {
  const scene = await createPoolScene();
  await scene.add("a");
  scene.nic = { portID: "port", state: "Releasing", link: "ens4" };
  expect(await scene.review()).toMatchObject({ held: 1, ready: false });
  expect(scene.config.spec).toEqual({ requestedIPCount: 1, releasedIPs: ips(4).slice(1) });
  expect(await scene.addOrGiveUp("b")).toContain("being removed");
  expect(await scene.pool.check(keyOf("a"))).toMatchObject({ kind: "leased" });
  expect(scene.host.wired).toEqual(new Set([ip(2)]));
  await scene.pool.del(keyOf("a"));
  expect(await scene.review()).toMatchObject({ held: 0 });
});

test("is ready only with addresses, a link and a data path", async () => {
  const scene = await createPoolScene(0);
  expect(await scene.review()).toMatchObject({ ready: false });
  scene.publish(ips(4));
  scene.nic = { portID: "port", state: "Present", link: undefined };
  expect(await scene.review()).toMatchObject({ ready: false });
  expect(scene.pool.status()).toContain("NIC is not configured");
  scene.nic = { ...scene.nic, link: "ens5" };
  scene.host.failure = "no nft";
  expect(await scene.review()).toMatchObject({ ready: false });
  expect(scene.pool.status()).toContain("no nft");
  scene.host.failure = "";
  expect(await scene.review()).toMatchObject({ ready: true, spec: undefined });
});

test("pods that come and go cost no look at the host, and a route that outlasts its DEL revives nothing", async () => {
  const scene = await createPoolScene();
  scene.host.routed.add(await scene.add("a"));
  await scene.review();
  await scene.pool.del(keyOf("a"));
  await scene.review();
  expect(scene.host).toMatchObject({ looks: 1, wired: new Set() });
  scene.steward.wiring.doubt();
  await scene.review();
  expect(scene.host.looks).toBe(2);
});

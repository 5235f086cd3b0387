import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { endianness } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createPoolScene, ip, ips, keyOf } from "../../../test/support/pool-scene.ts";
import { hostRoutesIn, podHost } from "./host.ts";
import { censusOf, type NodePod } from "./pods.ts";

const damages: [string, (text: string) => string][] = [
  ["truncated", (text) => text.slice(0, 90)],
  ["empty", () => ""],
  ["corrupt", (text) => text.replace(ip(2), "10.40.0.\0")],
  ["self-contradictory", (text) => text.replace(ip(3), ip(2))],
  ["newer", (text) => text.replace('"version": 1', '"version": 2')],
];

test.each(damages)("a %s lease file is set aside, and no address in use is given out", async (_, damage) => {
  const scene = await createPoolScene(4, { maxIPs: 4 });
  scene.pods.set("reports", await scene.add("reports"));
  scene.pods.set("pulls-its-image", undefined);
  scene.host.routed.add(await scene.add("pulls-its-image"));
  const justAnswered = await scene.add("being-wired");
  const text = damage(readFileSync(scene.file, "utf8"));
  writeFileSync(scene.file, text);

  await scene.restart();
  const waiting = scene.add("new");
  expect(await scene.review()).toMatchObject({ ready: false, held: undefined, againInMs: 5000 });
  expect(scene.host.wired).toEqual(new Set(ips(3)));
  scene.host.routed.add(justAnswered);
  await scene.reviewAfter(5000);

  expect(await waiting).toBe(ip(5));
  expect(await scene.addOrGiveUp("another")).toContain("1 leased, 3 reserved");
  expect(scene.host.wired).toEqual(new Set(ips(4)));
  const kept = readdirSync(scene.directory).filter((name) => name.startsWith("leases.json.unusable-"));
  expect(kept.map((name) => readFileSync(join(scene.directory, name), "utf8"))).toEqual([text]);
  expect(scene.env.lines.join("\n")).toContain(kept[0]);
  expect(await scene.metrics()).toContain("berth_node_pool_lease_file_damaged 1");
});

test("a second damaged file does not replace the first", async () => {
  const scene = await createPoolScene();
  for (const text of ["one", "two"]) {
    writeFileSync(scene.file, text);
    await scene.restart();
  }
  const texts = readdirSync(scene.directory).map((name) => readFileSync(join(scene.directory, name), "utf8"));
  expect(texts.sort()).toEqual(["one", "two"]);
});

test("a file that cannot be read is not taken for an empty one", async () => {
  const scene = await createPoolScene();
  mkdirSync(scene.file);
  await expect(scene.restart()).rejects.toThrow("EISDIR");
});

test("a file saved with a BOM and CRLF reads as a clean one", async () => {
  const scene = await createPoolScene();
  await scene.add("a");
  writeFileSync(scene.file, `\uFEFF${readFileSync(scene.file, "utf8").replaceAll("\n", "\r\n")}`);
  await scene.restart();
  await scene.review();
  expect(await scene.pool.check(keyOf("a"))).toMatchObject({ address: ip(2) });
});

test("a recovered address cools and comes back once its pod is gone", async () => {
  const scene = await createPoolScene(1, { maxIPs: 1 });
  scene.pods.set("a", await scene.add("a"));
  rmSync(scene.file);
  await scene.restart();
  expect(await scene.reviewAfter(600_000)).toMatchObject({ held: 1 });

  scene.pods.clear();
  await scene.review();
  expect(scene.host.wired).toEqual(new Set());
  expect(await scene.addOrGiveUp("b")).toContain("1 cooling");
  scene.clock.advance(20_000);
  expect(await scene.add("b")).toBe(ip(2));
});

test("reclaims a lease only when it is old and nothing shows its pod to be alive", async () => {
  const scene = await createPoolScene(8);
  scene.pods.set("reported", await scene.add("reported"));
  scene.host.routed.add(await scene.add("routed"));
  scene.host.namespaces.add("/run/netns/has-namespace");
  await Promise.all([scene.add("has-namespace"), scene.add("lost")]);
  scene.clock.advance(1);
  await scene.add("young");
  await scene.reviewAfter(120_000);
  const kept = scene.onDisk().leases.map(({ containerID }) => containerID);
  expect(kept).toEqual(["reported", "routed", "has-namespace", "young"]);
});

test("counts the pods that are unfinished and not on the host's network", () => {
  const pod = (name: string, phase: string, n: number, hostNetwork = false) =>
    ({
      metadata: { namespace: "a", name },
      spec: { hostNetwork },
      status: { phase, podIPs: n ? [{ ip: ip(n) }] : undefined },
    }) as NodePod;
  const pods = [pod("new", "Pending", 0), pod("up", "Running", 2), pod("done", "Succeeded", 3)];
  expect(censusOf([...pods, pod("dead", "Failed", 4), pod("host", "Running", 5, true)])).toEqual({
    count: 2,
    reported: [{ pod: "a/up", address: ip(2) }],
  });
});

test("takes only direct routes to one address for a pod's", () => {
  const hex = (...bytes: number[]) => Buffer.from(endianness() === "LE" ? bytes.reverse() : bytes).toString("hex");
  const table = [
    "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT",
    `veth1\t${hex(10, 40, 0, 23)}\t00000000\t0005\t0\t0\t0\tFFFFFFFF\t0\t0\t0`,
    `eth0\t${hex(10, 40, 0, 24)}\t${hex(10, 0, 0, 1)}\t0007\t0\t0\t0\tFFFFFFFF\t0\t0\t0`,
    `eth0\t${hex(10, 0, 0, 0)}\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0\t0\t0`,
    "",
  ];
  expect(hostRoutesIn(table.join("\n"))).toEqual(new Set([ip(23)]));
});

test("a namespace is gone only if its path is known not to exist", async () => {
  const paths = [import.meta.filename, `${import.meta.filename}.absent`, "x".repeat(5000)];
  expect(await Promise.all(paths.map((path) => podHost.hasNamespace(path)))).toEqual([true, false, true]);
});

test.each([
  ["no DEL comes", () => {}],
  ["the lease file is lost", rmSync],
])("a full pool recovers from a reboot when %s", async (_, lose) => {
  const scene = await createPoolScene(4, { minFreePercent: 0 });
  const pods = ["a", "b", "c", "d"];
  for (const pod of pods) scene.pods.set(pod, await scene.add(pod));
  lose(scene.file);
  await scene.restart();
  const answers = Promise.all(pods.map((pod) => scene.add(`${pod}-again`, pod)));
  await scene.drain();
  await scene.review();
  expect(await answers).toEqual(ips(4));
  expect(scene.onDisk()).toMatchObject({ leases: pods.map((pod) => ({ containerID: `${pod}-again` })), recovered: [] });
});

test("pods that wait for their own addresses to cool do not double the pool", async () => {
  const scene = await createPoolScene(4, { minFreePercent: 0 });
  const pods = ["a", "b", "c", "d"];
  for (const pod of pods) scene.pods.set(pod, await scene.add(pod));
  await scene.review();
  for (const pod of pods) await scene.pool.del(keyOf(pod));
  scene.clock.advance(25_000);
  const answers = Promise.all(pods.map((pod) => scene.add(`${pod}-again`, pod)));
  await scene.review();
  await scene.reviewAfter(5000);
  expect(scene.config.spec.requestedIPCount).toBe(4);
  expect((await answers).sort()).toEqual(ips(4));
});

test.each([
  ["namespaces", "/run/netns/a"],
  ["routed", ip(2)],
] as const)("a pod's new sandbox does not take the address of one that lives (%s)", async (sign, value) => {
  const scene = await createPoolScene(1, { maxIPs: 1 });
  scene.pods.set("a", await scene.add("a"));
  await scene.review();
  scene.host[sign].add(value);
  expect(await scene.addOrGiveUp("a-again", "a")).toContain("1 leased");
});

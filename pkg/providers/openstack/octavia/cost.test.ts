import { describe, expect, test, vi } from "vitest";
import { testEnvironment } from "../../../../test/support/environment.ts";
import { backendNode, startOctavia } from "../../../../test/support/octavia-rig.ts";
import { gate, useFakeTime } from "../../../../test/support/time.ts";
import { Poll } from "./poll.ts";

const KEYS = Array.from({ length: 10 }, (_, index) => `shop/web-${index}`);
/** What the poll may cost in two minutes. */
const POLLS = 27;

const allServed = (rig) => Promise.all(KEYS.map((key) => rig.served(key)));
const isPoll = ({ method, path }) => method === "GET" && /^\/loadbalancers(\/[^/]+)?$/.test(path);

test("ten new Services and two resyncs stay within 80 calls, and a pass with nothing to do makes none", async () => {
  const rig = await startOctavia();
  for (const key of KEYS) rig.add(key);
  await allServed(rig);
  for (const _ of [1, 2]) {
    await rig.resync();
    await allServed(rig);
  }
  // How often the poll asks depends on time, so it is counted below. Three lists of load balancers are not its.
  expect(rig.cloud.calls.filter((call) => !isPoll(call)).length + 3 + POLLS).toBeLessThanOrEqual(80);
  rig.cloud.clearCalls();
  for (const key of KEYS) rig.edit(key, { annotations: { note: "any" } });
  await allServed(rig);
  expect(rig.cloud.calls).toEqual([]);
  await rig.resync();
  await allServed(rig);
  expect(rig.cloud.calls).toHaveLength(5);
});

test("ten new Services make their two writes each during the build, and only wait after that", async () => {
  const rig = await startOctavia({ settings: { provisionMs: 3_600_000 } });
  for (const key of KEYS) rig.add(key);
  await expect.poll(() => rig.cloud.floatingIPs()).toHaveLength(KEYS.length);
  const writes = [...KEYS.map(() => "POST /floatingips"), ...KEYS.map(() => "POST /loadbalancers")];
  expect(rig.writes().sort()).toEqual(writes);
  rig.cloud.clearCalls();
  rig.cloud.provisioning.finish();
  await allServed(rig);
  expect(rig.cloud.calls.filter((call) => !isPoll(call)).map(({ path }) => path)).toEqual(["/security-groups"]);
});

test("a burst sends four creates at a time, and the rest of it delays no deletion", async () => {
  const rig = await startOctavia();
  rig.add("shop/old");
  await rig.served("shop/old");
  rig.cloud.clearCalls();
  const octavia = gate();
  rig.cloud.fault({ method: "POST", path: /^\/loadbalancers$/ }, { before: () => octavia.promise });
  const burst = Array.from({ length: 20 }, (_, index) => `shop/new-${index}`);
  const creates = () => rig.writes().filter((write) => write === "POST /loadbalancers");
  for (const key of burst) rig.add(key);
  await expect.poll(creates).toHaveLength(4);

  await rig.remove("shop/old");
  expect(creates()).toHaveLength(4);
  octavia.open();
  await Promise.all(burst.map((key) => rig.served(key)));
  expect(creates()).toHaveLength(burst.length);
});

test("a restart costs one call for each Service, however many ports it has, and seven more", async () => {
  const rig = await startOctavia({ conf: "create-monitor=true" });
  const local = { externalTrafficPolicy: "Local", healthCheckNodePort: 32_000 };
  for (const [index, key] of KEYS.entries()) rig.add(key, [80, 443, 8080].slice(index % 3), index % 2 ? local : {});
  await allServed(rig);
  rig.cloud.clearCalls();
  await rig.start();
  await allServed(rig);
  expect(rig.writes()).toEqual([]);
  expect(rig.cloud.calls.filter(({ service }) => service !== "keystone")).toHaveLength(7 + KEYS.length);
});

test("a new Node costs each pool one write and one read", async () => {
  const rig = await startOctavia();
  rig.add("shop/web", [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  await rig.served("shop/web");
  await rig.resync();
  await rig.served("shop/web");
  rig.cloud.clearCalls();
  rig.setNodes([1, 2, 3, 4].map((index) => backendNode(index)));
  await rig.served("shop/web");
  expect(rig.writes()).toEqual(Array.from({ length: 10 }, () => "PUT /pools/ID/members"));
  expect(rig.cloud.calls.filter((call) => !isPoll(call))).toHaveLength(20);
});

describe("the poll", () => {
  useFakeTime();

  /** Load balancers that turn ACTIVE at these times. Gives the number of reads, and how late each Service was queued. */
  async function watch(activeAt: number[], apartMs = 0) {
    const env = testEnvironment();
    const began = env.clock.monotonic();
    const now = () => env.clock.monotonic() - began;
    const reads = [];
    const read = async () => void reads.push(now());
    const peek = (id) => ({ id, provisioning_status: reads.at(-1) >= activeAt[id] ? "ACTIVE" : "PENDING_CREATE" });
    const poll = new Poll({ get: read, refresh: read, peek }, env);
    const late = [];
    const abort = new AbortController();
    const running = poll.run((key) => late.push(now() - activeAt[key]), abort.signal);
    for (const id of activeAt.keys()) {
      poll.until(peek(`${id}`), `${id}`);
      await vi.advanceTimersByTimeAsync(apartMs);
    }
    await vi.advanceTimersByTimeAsync(3_600_000);
    abort.abort();
    await running;
    return { reads: reads.length, late };
  }

  test("serves ten load balancers that take up to two minutes, and then rests", async () => {
    const { reads, late } = await watch(KEYS.map((_, index) => 120_000 - index * 9000));
    expect(reads).toBeLessThanOrEqual(POLLS);
    expect(late).toHaveLength(10);
  });

  test("asks no more often because the builds begin one after another", async () => {
    const activeAt = KEYS.map(() => 40_000);
    expect((await watch(activeAt, 1500)).reads).toBe((await watch(activeAt)).reads);
  });

  test("queues a Service within 5 s of ACTIVE, however long that took", async () => {
    const { late } = await watch([200, 5000, 61_000, 600_001, 1_800_500]);
    expect(late.map((ms) => ms >= 0 && ms <= 5000)).toEqual([true, true, true, true, true]);
  });
});

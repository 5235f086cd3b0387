import { setMaxListeners } from "node:events";
import { expect, test } from "vitest";
import { jumpingClock } from "../../../../test/support/scripted-openstack.ts";
import { CrowdGate } from "./crowd.ts";

const { signal } = new AbortController();
setMaxListeners(0, signal);
const ways = { alone: async () => "alone", together: async () => "crowd" };

test.each([
  { callers: 3, crowd: 0, waitedMs: 0 },
  { callers: 6, crowd: 0, waitedMs: 500 },
  { callers: 7, crowd: 4, waitedMs: 500 },
  { callers: 35, crowd: 32, waitedMs: 0 },
])("of $callers callers, $crowd are a crowd, and the last waits $waitedMs ms", async ({ callers, crowd, waitedMs }) => {
  const clock = jumpingClock();
  const gate = new CrowdGate(clock);
  const verdicts = await Promise.all(Array.from({ length: callers }, () => gate.serve(ways, signal)));
  expect(verdicts.filter((verdict) => verdict === "crowd")).toHaveLength(crowd);
  expect(clock.monotonic()).toBe(waitedMs);
});

test("one caller a second never waits", async () => {
  const clock = jumpingClock();
  const gate = new CrowdGate(clock);
  for (let i = 0; i < 10; i++, clock.skip(1000)) await gate.serve(ways, signal);
  expect(clock.waits).toEqual([]);
});

test("callers in single file seldom wait, and a crowd after them is still one", async () => {
  const clock = jumpingClock();
  const gate = new CrowdGate(clock);
  for (let i = 0; i < 30; i++) expect(await gate.serve(ways, signal)).toBe("alone");
  expect(clock.waits).toEqual([500, 500]);
  const verdicts = await Promise.all(Array.from({ length: 33 }, () => gate.serve(ways, signal)));
  expect(verdicts.filter((verdict) => verdict === "crowd")).toHaveLength(32);
});

test("a crowd goes on gathering while the one before it is served", async () => {
  const clock = jumpingClock();
  const gate = new CrowdGate(clock);
  const inside = [];
  const slow = { ...ways, together: () => new Promise((resolve) => inside.push(resolve)) };
  const served = Promise.all(Array.from({ length: 40 }, () => gate.serve(slow, signal)));
  await expect.poll(() => clock.monotonic()).toBeGreaterThan(2000);
  expect(inside).toHaveLength(32);
  for (const finish of inside.splice(0)) finish();
  await expect.poll(() => inside).toHaveLength(5);
  for (const finish of inside) finish();
  await served;
});

import { expect, test } from "vitest";
import { poolTarget, Sizer } from "./scaler.ts";

const scaler = { mode: "Dynamic", batchSize: 16, minFreePercent: 50, maxIPs: 250 } as const;

test.each([
  [0, 16],
  [8, 16],
  [9, 32],
  [25, 48],
  [41, 64],
  [110, 128],
  [232, 240],
  [233, 250],
])("%i pods call for %i addresses", (demand, target) => {
  expect(poolTarget(demand, scaler, false)).toBe(target);
});

test("an exhausted subnet leaves one spare, and a Static pool keeps its size", () => {
  expect(poolTarget(25, scaler, true)).toBe(26);
  expect(poolTarget(25, { ...scaler, mode: "Static" }, true)).toBe(250);
});

/** Each request that is made as demand follows these steps, with its time. It looks only when the agent would. */
function requests(steps: [ms: number, demand: number][], { requested = 16, exhausted = false } = {}) {
  const sizer = new Sizer();
  const made: [ms: number, count: number][] = [];
  for (const [index, [from, demand]] of steps.entries()) {
    for (let now = from; now < (steps[index + 1]?.[0] ?? 600_000); ) {
      const { count, reviewInMs } = sizer.size({ demand, scaler, exhausted, requested }, now);
      if (count !== requested) made.push([now, count]);
      requested = count;
      now += reviewInMs;
    }
  }
  return made;
}

const burst = (gapMs: number) => Array.from({ length: 101 }, (_, n): [number, number] => [n * gapMs, n]);

test.each([
  [10, 1],
  [50, 1],
  [100, 2],
  [200, 3],
])("100 pods that come %i ms apart cost %i requests", (gapMs, count) => {
  const made = requests(burst(gapMs));
  expect(made).toHaveLength(count);
  expect(made.at(-1)?.[1]).toBe(112);
});

test("asks for the first addresses at once, for a lone pod's batch after 1 s, and in a burst after 5 s", () => {
  expect(requests([[0, 0]], { requested: 0 })).toEqual([[0, 16]]);
  expect(requests([[0, 9]])).toEqual([[1000, 32]]);
  expect(requests(burst(500))[0]).toEqual([9 * 500 + 5000, 32]);
});

test("shrinks to the highest target of the last 60 s", () => {
  expect(
    requests([
      [0, 41],
      [10_000, 25],
      [30_000, 0],
    ]),
  ).toEqual([
    [1000, 64],
    [70_000, 48],
    [90_000, 16],
  ]);
});

test("does not follow demand that flips across a batch's edge", () => {
  const steps = Array.from({ length: 21 }, (_, n): [number, number] => [n * 20_000, 9 - (n % 2)]);
  expect(requests(steps)).toEqual([[1000, 32]]);
});

test("waits 60 s after a restart before it shrinks, but not when the subnet is exhausted", () => {
  expect(requests([[0, 3]], { requested: 64 })).toEqual([[60_000, 16]]);
  expect(requests([[0, 3]], { requested: 64, exhausted: true })).toEqual([[0, 4]]);
});

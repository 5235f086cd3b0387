import { expect, test } from "vitest";
import { createThrottle } from "./throttle.ts";

test("a burst passes at once, the rest at the given rate, and a rest refills the bucket no further than full", async () => {
  let now = 0;
  const waits: number[] = [];
  const after = (ms, callback) => (waits.push(ms), queueMicrotask(callback), () => {});
  const turn = createThrottle({ qps: 10, burst: 3 }, { now: () => now, monotonic: () => now, after });
  const five = () => Promise.all(Array.from({ length: 5 }, () => turn(new AbortController().signal)));
  await five();
  now = 60_000;
  await five();
  expect(waits).toEqual([100, 200, 100, 200]);
});

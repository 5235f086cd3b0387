import { expect, test } from "vitest";
import { Window } from "./window.ts";

function watched() {
  const limits = [];
  const window = new Window((limit) => limits.push(limit));
  const call = (status, times = 1) => Array.from({ length: times }, () => window.observe()(status));
  return { window, limits, call };
}

test.each([429, 503])("each %i in turn halves the window, down to one place and one that is kept", (status) => {
  const { window, limits, call } = watched();
  call(status, 3);
  expect(limits).toEqual([10, 5, 2, 2]);
  expect(window.capacity).toEqual({ limit: 2, kept: 1 });
});

test("calls that were under way together halve it once, and their successes do not widen it", () => {
  const { window, limits } = watched();
  const calls = Array.from({ length: 10 }, () => window.observe());
  for (const [index, report] of calls.entries()) report(index < 3 ? 429 : 200);
  expect(limits).toEqual([10, 5]);
});

test("it grows by one for each window's worth of answers, and no further than it began", () => {
  const { limits, call } = watched();
  call(429);
  call(404, 4);
  expect(limits).toEqual([10, 5]);
  call(200, 1 + 6 + 7 + 8 + 9);
  expect(limits).toEqual([10, 5, 6, 7, 8, 9, 10]);
  call(200, 100);
  expect(limits.at(-1)).toBe(10);
});

test("other failures of the service leave it as it is", () => {
  const { limits, call } = watched();
  call(503);
  for (const status of [500, 502, 504]) call(status, 10);
  expect(limits).toEqual([10, 5]);
});

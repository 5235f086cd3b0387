import { expect, test } from "vitest";
import { median, missed, percentile, row } from "./figures.ts";

test("the median is by value, and between the middle two of an even count", () => {
  expect([median([100, 9, 20]), median([100, 9, 20, 10])]).toEqual([20, 15]);
});

test("the 99th percentile leaves out the worst hundredth, and no more", () => {
  const descending = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect([percentile(descending, 99), percentile([9, 100, 20], 99)]).toEqual([198, 100]);
});

test.each([
  [[1, 2, 900], 2, false],
  [[1, 3, 3], 2, true],
  [[1], 0, true],
  [[900], undefined, false],
  [[], undefined, true],
])("samples %j against a target of %s have missed: %s", (samples, target, expected) => {
  expect(missed({ what: "", unit: "ms", samples, target })).toBe(expected);
});

test("a row has the spread, the ratio to the reference and the verdict", () => {
  const figure = { what: "Start", unit: "ms", samples: [30.4, 8.26, 90], reference: [4, 8, 9], target: 25 };
  expect(row(figure)).toEqual(["Start", "30 ms", "8.3-90", "3", "8 ms", "3.8", "25 ms: MISSED"]);
});

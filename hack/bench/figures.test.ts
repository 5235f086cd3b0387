import { expect, test } from "vitest";
import { median, percentile } from "./figures.ts";

test("the median is by value, and between the middle two of an even count", () => {
  expect([median([100, 9, 20]), median([100, 9, 20, 10])]).toEqual([20, 15]);
});

test("the 99th percentile leaves out the worst hundredth, and no more", () => {
  const descending = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect([percentile(descending, 99), percentile([9, 100, 20], 99)]).toEqual([198, 100]);
});

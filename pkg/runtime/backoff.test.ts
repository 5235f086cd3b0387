import { expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { backoffDelay } from "./backoff.ts";

const backoff = { initialMs: 100, maxMs: 1000 };

it("doubles up to the maximum", () => {
  const delays = [0, 1, 2, 3, 4, 5, 5000].map((failures) => backoffDelay(backoff, failures, () => 0));
  expect(delays).toEqual([100, 100, 200, 400, 800, 1000, 1000]);
});

it("takes off at most a fifth at random", () => {
  expect(backoffDelay(backoff, 9, () => 0.5)).toBe(900);
  fc.assert(
    fc.property(fc.nat(), fc.double({ min: 0, max: 1, noNaN: true }), (failures, random) => {
      const share = backoffDelay(backoff, failures, () => random) / backoffDelay(backoff, failures, () => 0);
      return share >= 0.8 && share <= 1;
    }),
  );
});

import { expect, test } from "vitest";
import { systemClock } from "../../runtime/clock.ts";
import { DeletionBudget } from "./budget.ts";

function setUp() {
  const time = { now: 0 };
  const clock = { ...systemClock, monotonic: () => time.now };
  return { time, budget: new DeletionBudget({ count: 3, percent: 10, windowMs: 600 }, clock) };
}

test.each([
  [5, 3],
  [39, 3],
  [40, 4],
  [100, 10],
  [5000, 500],
])("of %i Nodes, %i may go in one window", (nodes, expected) => {
  const { budget } = setUp();
  let deleted = 0;
  while (budget.allows(`uid-${deleted}`, nodes - deleted)) budget.spend(`uid-${deleted++}`);
  expect(deleted).toBe(expected);
});

test("the window slides, a retry counts once, and a refused deletion not at all", () => {
  const { budget, time } = setUp();
  budget.spend("a");
  time.now = 300;
  for (const uid of ["b", "b", "refused"]) budget.spend(uid);
  budget.refund("refused");
  expect(budget.allows("c", 9)).toBe(true);
  budget.spend("c");
  expect([budget.allows("c", 9), budget.allows("d", 9)]).toEqual([true, false]);
  time.now = 600;
  expect(budget.allows("d", 9)).toBe(true);
  budget.spend("d");
  expect(budget.allows("e", 9)).toBe(false);
});

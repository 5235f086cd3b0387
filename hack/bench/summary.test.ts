import { expect, test } from "vitest";
import { chart } from "./chart.ts";
import { missed, row, summarize } from "./summary.ts";

const figure = (parts) => summarize({ what: "Start", unit: "ms", ...parts });

test.each([
  [[1, 2, 900], 2, false],
  [[1, 3, 3], 2, true],
  [[1], 0, true],
  [[0], 0, false],
  [[900], undefined, false],
  [[], undefined, true],
])("samples %j against a target of %s have missed: %s", (samples, target, expected) => {
  expect(missed(figure({ samples, target }))).toBe(expected);
});

test.each([
  [13, { atMost: 1.3 }, false],
  [14, { atMost: 1.3 }, true],
  [9, { below: 1 }, false],
  [10, { below: 1 }, true],
  [9, { atLeast: 0.9 }, false],
  [8, { atLeast: 0.9 }, true],
])("%d against a reference of 10 and the goal %j has missed: %s", (sample, ratio, expected) => {
  expect(missed(figure({ samples: [sample], reference: [10], ratio }))).toBe(expected);
});

test("a count has missed if one sample has", () => {
  expect(missed(figure({ unit: "calls", samples: [0, 0, 1], target: 0 }))).toBe(true);
});

test("a ratio without a reference has missed", () => {
  expect(missed(figure({ samples: [1], ratio: { atMost: 2 } }))).toBe(true);
});

test("a row has the spread of the figure and of its reference, their ratio and each verdict", () => {
  const goals = { target: 25, ratio: { atMost: 4 } };
  expect(row(figure({ samples: [30.4, 8.26, 90], reference: [4, 8, 9], against: "direct", ...goals }))).toEqual([
    "Start",
    "30 ms",
    "8.3-90",
    "3",
    "direct: 8 ms (4-9)",
    "3.80",
    "at most 25 ms: MISSED; ratio at most 4: met",
  ]);
});

test("the chart draws each goal to scale, and keeps a label as text", () => {
  const svg = chart([
    figure({ what: "a < b", samples: [5], target: 10 }),
    figure({ samples: [8], reference: [10], ratio: { atLeast: 1 } }),
    figure({ samples: [3] }),
  ]);
  const [half, over, ...others] = Array.from(svg.matchAll(/width="(\d+)" height="15"/g), (match) => Number(match[1]));
  expect([over / half, others]).toEqual([2.5, []]);
  expect(svg).toContain("a &#60; b");
  expect(svg.match(/\d+%( missed)?/g)).toEqual(["50%", "125% missed"]);
});

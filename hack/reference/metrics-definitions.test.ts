import { expect, it } from "vitest";
import { written } from "./metrics-definitions.ts";

it("reads a definition that is spelt out", () => {
  const text = 'new Gauge({\n  name: "a",\n  help: "B, c.",\n  labelNames: ["d", "e"],\n  registers,\n})';
  expect(written("x.ts", text)).toEqual([
    { name: "a", type: "gauge", help: "B, c.", labels: ["d", "e"], file: "x.ts" },
  ]);
});

it.each(["new Counter(options)", 'sharedMetric(registry, Gauge, { name: "a", help: "B.", labelNames })'])(
  "does not pass over %s",
  (text) => {
    expect(() => written("x.ts", text)).toThrow("pkg/x.ts");
  },
);

import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import type { Forecast } from "../../cloudprovider/forecast.ts";
import { Terminal } from "../terminal.ts";
import type { Preview } from "./previews.ts";
import { compilePlan } from "./report.ts";
import { showPlan } from "./show.ts";

const node = (name: string, said: Partial<Forecast> = {}): Forecast => ({
  subject: { kind: "Node", name },
  changes: [],
  warnings: [],
  ...said,
});
const deletion = { action: "delete", kind: "port", name: "p1", detail: "unwanted" } as const;
const web: Forecast = {
  subject: { kind: "Service", namespace: "shop", name: "web" },
  changes: [{ action: "create", kind: "floating IP", name: "", detail: "" }],
  warnings: [],
};
const previews: Preview[] = [
  { name: "a", state: "planned", forecasts: [{ changes: [deletion], warnings: [] }, node("n10"), node("n9"), web] },
  { name: "b", state: "planned", forecasts: [node("n10", { changes: [deletion], warnings: ["odd\x1b[2J"] })] },
  { name: "c", state: "skipped", reason: "it is off" },
];

function shown(given: Preview[], { namespace = undefined as string | undefined, wide = false } = {}): string {
  const stdout = new PassThrough({ encoding: "utf8" });
  const terminal = new Terminal({ stdin: stdout, stdout, stderr: stdout }, {});
  showPlan(compilePlan(given, { name: "prod", id: "42" }, namespace), terminal, wide);
  return stdout.read();
}

test("groups all controllers' forecasts by object, and lists the deletions again at the end", () => {
  expect(shown(previews)).toBe(`Cluster prod, with the ID 42
Controllers: a, b
Skipped c: it is off

Node n10
  - DELETE port p1: unwanted
  ! warning odd\\u001b[2J

Service shop/web
  + create floating IP

Of no object
  - DELETE port p1: unwanted

berth would DELETE:
  port p1, of Node n10
  port p1

Plan: 0 to adopt, 1 to create, 0 to change, 2 to delete; 1 warning; 1 object unchanged.
`);
});

test("names the unchanged objects only when wide", () => {
  expect(shown(previews, { wide: true })).toContain("Unchanged:\n  Node n9\n\n");
});

test("counts what a namespace leaves out", () => {
  const text = shown(previews, { namespace: "shop" });
  expect(text).not.toContain("Node");
  expect(text).toMatch(/not shown: .* 2 to delete;.*\nPlan: 0 to adopt, 1 to create, 0 to change, 0 to delete;/);
});

test.each(["failed", "unplanned"] as const)("never passes a controller that is %s for one without work", (state) => {
  expect(shown([{ name: "d", state, reason: "why" }])).toMatch(/INCOMPLETE.*\n {2}d: why\n\nIncomplete plan: /);
});

test("is not complete while one controller cannot tell all that becomes of an object", () => {
  const forecasts = [{ ...web, warnings: ["it is busy"], incomplete: true } as const];
  const text = shown([...previews, { name: "d", state: "planned", forecasts }]);
  expect(text).toMatch(/INCOMPLETE.*\n {2}Service shop\/web\n\nIncomplete plan: /);
});

import { expect, test } from "vitest";
import { testEnvironment } from "../../../test/support/environment.ts";
import { cachedNode } from "../../../test/support/node-object.ts";
import { Warnings } from "./warnings.ts";

test("a problem is told when it is new, has changed, has come back or is half an hour old", () => {
  let now = 0;
  const told: string[] = [];
  const { log, clock } = testEnvironment();
  const events = { normal() {}, warning: (_node, _reason, message) => void told.push(message) };
  const warnings = new Warnings({ log, events, clock: { ...clock, monotonic: () => now } });
  const raise = (message: string, detail: string) => warnings.raise(cachedNode(), { reason: "Odd", message, detail });

  raise("a", "new");
  raise("a", "only the detail differs");
  raise("b", "changed");
  warnings.clear(cachedNode());
  raise("b", "back");
  now = 29 * 60_000;
  raise("b", "too soon");
  now = 30 * 60_000;
  raise("b", "old");
  expect(told).toEqual(["a: new", "b: changed", "b: back", "b: old"]);
});

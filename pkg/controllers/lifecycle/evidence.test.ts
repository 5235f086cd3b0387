import { expect, test } from "vitest";
import { fc } from "../../../test/support/seeded.ts";
import { type Evidence, type Look, weigh } from "./evidence.ts";

const CONFIRM_AFTER = 30;
const missing = { kind: "missing" } as const;
const found = { kind: "found", instance: { providerID: "cloud:///1", shutDown: false } } as const;

const weighAll = (looks: Look[]) =>
  looks.reduce<Evidence | undefined>((evidence, look) => weigh(evidence, look, CONFIRM_AFTER), undefined);
const look = (at: number, source: Look["source"], lookup: Look["lookup"] = missing, ended = at): Look => ({
  lookup,
  began: at,
  ended,
  source,
});

test.each<[string, Look[], string]>([
  ["one list", [look(0, "list")], "suspected"],
  ["two looks too close together", [look(0, "probe"), look(29, "list")], "suspected"],
  ["a first look that was slow to answer", [look(0, "probe", missing, 10), look(39, "list")], "suspected"],
  ["a second look that was slow to answer", [look(0, "probe"), look(20, "list", missing, 50)], "suspected"],
  ["a sighting between the looks", [look(0, "probe"), look(10, "probe", found), look(40, "list")], "suspected"],
  ["probes alone", [look(0, "probe"), look(90, "probe")], "overdue"],
  ["a list that no longer backs it", [look(0, "probe"), look(30, "list"), look(35, "probe")], "overdue"],
  ["a list of strangers", [look(0, "probe"), look(30, "strange list")], "unwitnessed"],
  ["the right list just after it", [look(0, "probe"), look(30, "strange list"), look(35, "list")], "unwitnessed"],
  ["a look and a later list", [look(0, "probe"), look(30, "list")], "confirmed"],
])("after %s the case is at the expected stage", (_, looks, stage) => expect(weighAll(looks)).toMatchObject({ stage }));

test("no history is confirmed unless it ends in a good list, with nothing but misses for confirmAfter", () => {
  const step = fc.record({
    gap: fc.nat(40),
    source: fc.constantFrom("probe", "list", "strange list"),
    lookup: fc.constantFrom<Look["lookup"]>(missing, missing, missing, found),
  });
  fc.assert(
    fc.property(fc.array(step, { minLength: 1 }), (steps) => {
      let now = 0;
      const looks = steps.map(({ gap, source, lookup }) => look((now += gap), source, lookup));
      const evidence = weighAll(looks);
      if (evidence?.kind !== "missing" || evidence.stage !== "confirmed") return;
      const misses = looks.slice(looks.map(({ lookup }) => lookup).lastIndexOf(found) + 1);
      expect(misses.at(-1)?.source).toBe("list");
      expect(now - (misses[0]?.ended ?? now)).toBeGreaterThanOrEqual(CONFIRM_AFTER);
    }),
    { numRuns: 1000 },
  );
});

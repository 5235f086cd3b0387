import { describe, expect, it } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { parseDuration } from "./duration.ts";
import { complaint, duration } from "./kinds.ts";

const runs = { numRuns: 2000 };

describe("durations", () => {
  it.each([
    ["0", 0],
    ["1m30s", 90_000],
    ["1.1s", 1100],
    [".5h", 1_800_000],
    ["1500us", 1.5],
    ["-2s", -2000],
  ])("reads %s", (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  it.each(["", "60", "s", "1d", "5s5", "1..5s", "1 s", "1e3s", "9999999h"])("refuses %j", (text) => {
    expect(parseDuration(text)).toBeUndefined();
  });

  it("adds up any chain of terms", () => {
    const term = fc.tuple(fc.nat(9999), fc.constantFrom(["ms", 1], ["s", 1000], ["m", 60_000], ["h", 3_600_000]));
    fc.assert(
      fc.property(fc.array(term, { minLength: 1 }), (terms) => {
        const text = terms.map(([amount, [unit]]) => `${amount}${unit}`).join("");
        expect(parseDuration(text)).toBe(terms.reduce((sum, [amount, [, ms]]) => sum + amount * ms, 0));
      }),
      runs,
    );
  });

  it("gives a time that a timer can hold, or one line on what is expected, for any text", () => {
    const kind = duration("0s");
    const nearly = fc.string({
      unit: fc.constantFrom("0", "1", "999", ".", "-", " ", "\n", "s", "m", "h", "e"),
      maxLength: 5,
    });
    const outcomes = new Set();
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: "binary" }), nearly), (text) => {
        const ms = kind.read(text);
        outcomes.add(typeof ms);
        if (ms === undefined) expect(complaint(kind, text)).toMatch(/^expected a duration with a unit, such as .*$/);
        else expect(ms >= 0 && ms < 2 ** 31).toBe(true);
      }),
      runs,
    );
    expect(outcomes.size).toBe(2);
  });
});

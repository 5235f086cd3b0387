import { expect, test } from "vitest";
import { fc } from "../../test/support/seeded.ts";
import { parseQuantity, UNIT } from "./quantity.ts";

const LARGEST = (2n ** 63n - 1n) * UNIT;
const runs = { numRuns: 2000 };

test.each([
  ["0", 0n],
  ["4", 4n * UNIT],
  ["250m", 250_000_000n],
  ["412345678n", 412_345_678n],
  ["1500u", 1_500_000n],
  ["0.1", 100_000_000n],
  [".5", 500_000_000n],
  ["+5.", 5n * UNIT],
  ["-1.5k", -1500n * UNIT],
  ["2097152Ki", 2n ** 31n * UNIT],
  ["1.5Gi", 3n * 2n ** 29n * UNIT],
  ["129e6", 129_000_000n * UNIT],
  ["1E-3", 1_000_000n],
  ["1E", 10n ** 18n * UNIT],
  ["1Ei", 2n ** 60n * UNIT],
  ["9007199254740993", 9_007_199_254_740_993n * UNIT],
  ["1.1n", 2n],
  ["-0.1n", -1n],
  ["8Ei", LARGEST],
  ["1e2000000000", LARGEST],
  ["1e-2000000000", 1n],
  ["0e2000000000", 0n],
])("%s is %d billionths", (text, nanos) => {
  expect(parseQuantity(text)).toBe(nanos);
});

test.each(["", ".", "m", "-", "1K", "1ki", "1mi", "1MB", "1 Gi", " 1", "1\n", "1e", "1e1.5", "1e3k", "1.2.3", "0x10"])(
  "%j is no quantity",
  (text) => expect(parseQuantity(text)).toBeUndefined(),
);

test("any number with any suffix is read to within less than a billionth, and never too low", () => {
  const tens = (power: number) => (power < 0 ? [1n, 10n ** BigInt(-power)] : [10n ** BigInt(power), 1n]);
  const suffixes = fc.oneof(
    fc.constantFrom(
      ...["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].map((text, index) => ({ text, by: tens(3 * index - 9) })),
      ...["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].map((text, index) => ({ text, by: [1024n ** BigInt(index + 1), 1n] })),
    ),
    fc.integer({ min: -45, max: 45 }).map((power) => ({ text: `e${power}`, by: tens(power) })),
  );
  const digits = fc.stringMatching(/^\d{1,12}$/);
  const holds = (whole, fraction, { text, by: [times, over] }) => {
    const numerator = BigInt(whole + fraction) * times * UNIT;
    const denominator = 10n ** BigInt(fraction.length) * over;
    const parsed = parseQuantity(`${whole}.${fraction}${text}`) ?? -1n;
    if (numerator > LARGEST * denominator) return parsed === LARGEST;
    return parsed * denominator >= numerator && (parsed - 1n) * denominator < numerator;
  };
  fc.assert(fc.property(digits, digits, suffixes, holds), runs);
});

test("no text makes it throw or leave the range", () => {
  const texts = fc.string({ unit: fc.constantFrom(..."0199.+-eEimKn ".split("")), maxLength: 16 });
  const holds = (text: string) => {
    const parsed = parseQuantity(text) ?? 0n;
    return -LARGEST <= parsed && parsed <= LARGEST;
  };
  fc.assert(fc.property(texts, holds), runs);
});

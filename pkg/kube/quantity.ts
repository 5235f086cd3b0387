/** An amount in billionths of a core or of a byte. Kubernetes knows nothing finer, so sums of these are exact. */
export type Nanos = bigint;

export const MILLI: Nanos = 10n ** 6n;
export const UNIT: Nanos = 10n ** 9n;

/** The most that a quantity stands for. */
const LARGEST: Nanos = (2n ** 63n - 1n) * UNIT;
const LARGEST_DIGITS = String(LARGEST).length;

const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([+-]?\d+)|([numkMGTPE]))?$/;
const BINARY_PREFIXES = "KMGTPE";
const POWERS_OF_TEN: Readonly<Record<string, number>> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** Reads a Kubernetes quantity, rounding away from zero as Kubernetes does. Undefined if the text is none. */
export function parseQuantity(text: string): Nanos | undefined {
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", binary, exponent, decimal = ""] = match;
  const twos = binary === undefined ? 0 : 10 * (BINARY_PREFIXES.indexOf(binary) + 1);
  const tens = exponent === undefined ? (POWERS_OF_TEN[decimal] ?? 0) : Number(exponent);
  const size = scaled(BigInt(whole + fraction) << BigInt(twos), tens + 9 - fraction.length);
  return sign === "-" ? -size : size;
}

/** Anyone who may create a pod chooses the exponent, so no power is computed beyond what can change the result. */
function scaled(digits: bigint, tens: number): Nanos {
  const size =
    tens >= 0
      ? digits * 10n ** BigInt(Math.min(tens, LARGEST_DIGITS))
      : divideUp(digits, 10n ** BigInt(Math.min(-tens, String(digits).length)));
  return size < LARGEST ? size : LARGEST;
}

/** For amounts that are not negative. */
export const divideUp = (amount: bigint, unit: bigint): bigint => (amount + unit - 1n) / unit;

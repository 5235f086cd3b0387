const unitMs = new Map([
  ["ns", 1e-6],
  ["us", 1e-3],
  ["µs", 1e-3], // the micro sign
  ["μs", 1e-3], // the Greek letter
  ["ms", 1],
  ["s", 1000],
  ["m", 60_000],
  ["h", 3_600_000],
]);

/** Go holds a duration as a signed 64-bit count of nanoseconds. */
const longestMs = 2 ** 63 / 1e6;

/** The milliseconds, perhaps fractional or negative, in a Go duration such as `1m30s`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const terms = text.replace(/^[+-]/, "");
  if (terms === "0") return 0;
  let total = 0;
  let read = 0;
  for (const [term, amount, unit = ""] of terms.matchAll(/(\d+(?:\.\d*)?|\.\d+)([^\d.]+)/gy)) {
    const scale = unitMs.get(unit);
    if (scale === undefined) return undefined;
    total += Number(amount) * scale;
    read += term.length;
  }
  if (read === 0 || read < terms.length || total > longestMs) return undefined;
  // Rounding to nanoseconds keeps 1.1s at 1100, not 1100.0000000000002.
  const ms = Number(total.toFixed(6));
  return text.startsWith("-") && ms > 0 ? -ms : ms;
}

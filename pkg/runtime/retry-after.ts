/** A mistaken header must not stop berth for hours. */
const MAX_RETRY_AFTER_MS = 300_000;

/** `Retry-After` is a number of seconds or a date. */
export function retryAfter(header: string | undefined, now: number): number | undefined {
  if (!header) return undefined;
  const ms = Number.isNaN(Number(header)) ? Date.parse(header) - now : Number(header) * 1000;
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : undefined;
}

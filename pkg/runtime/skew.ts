/**
 * By how much a server's clock is ahead of this host's, from the `Date` header of an answer that came at `now`. The
 * header counts whole seconds, so the result is good to about one.
 */
export function skewOf(date: string | undefined, now: number): number | undefined {
  const stamped = Date.parse(date ?? "");
  return Number.isNaN(stamped) ? undefined : stamped + 500 - now;
}

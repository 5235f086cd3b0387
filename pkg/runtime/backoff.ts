export interface Backoff {
  readonly initialMs: number;
  readonly maxMs: number;
}

/**
 * The delay after the given number of failures in a row: it doubles up to the maximum, less up to a fifth at random,
 * so that callers who failed together do not return together.
 */
export function backoffDelay({ initialMs, maxMs }: Backoff, failures: number, random = Math.random): number {
  const delay = Math.min(initialMs * 2 ** Math.max(failures - 1, 0), maxMs);
  return Math.round(delay * (1 - random() / 5));
}

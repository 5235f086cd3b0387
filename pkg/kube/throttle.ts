import { type Clock, pause } from "../runtime/clock.ts";

/** `--kube-api-qps` and `--kube-api-burst`. */
export interface RateLimit {
  readonly qps: number;
  readonly burst: number;
}

/** A token bucket: the returned function resolves when its caller's turn has come. */
export function createThrottle({ qps, burst }: RateLimit, clock: Clock): (signal: AbortSignal) => Promise<void> {
  const intervalMs = 1000 / qps;
  let fullAt = Number.NEGATIVE_INFINITY;
  return async (signal) => {
    const now = clock.monotonic();
    fullAt = Math.max(fullAt, now) + intervalMs;
    const waitMs = fullAt - now - burst * intervalMs;
    if (waitMs > 0) await pause(clock, waitMs, signal);
  };
}

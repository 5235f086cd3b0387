import { type Checks, fail, type Outcome, pass, skipped, warn } from "./check.ts";

/** Well above what a `Date` header and a slow answer blur. */
const TOLERATED_MS = 10_000;
const BLUR_MS = 2000;

/** By how much a clock is ahead of this host's. */
export interface Reading {
  readonly subject: string;
  readonly aheadMs: number | undefined;
  /** For a gateway, which refuses a token that has expired by its own clock. */
  readonly tokenLifetimeMs?: number;
}

/** berth-ccm runs in the cluster, so the API server's clock stands for its own. Without that, this host's does. */
export function checkClocks(checks: Checks, apiServerMs: number | undefined, readings: readonly Reading[]): void {
  const reference = apiServerMs === undefined ? "this host" : "the API server";
  const own: Reading[] = apiServerMs === undefined ? [] : [{ subject: "this host", aheadMs: 0 }];
  for (const { subject, aheadMs, tokenLifetimeMs } of [...own, ...readings]) {
    const outcome =
      aheadMs === undefined
        ? skipped("it has not told its time")
        : judgeSkew(aheadMs - (apiServerMs ?? 0), reference, tokenLifetimeMs);
    checks.add("clocks", subject, outcome);
  }
}

function judgeSkew(aheadMs: number, reference: string, tokenLifetimeMs = Infinity): Outcome {
  if (Math.abs(aheadMs) < BLUR_MS) return pass(`agrees with ${reference}`);
  const detail = `${Math.round(Math.abs(aheadMs) / 1000)} s ${aheadMs > 0 ? "ahead of" : "behind"} ${reference}`;
  const fix = "keep both hosts' time with NTP";
  if (aheadMs >= tokenLifetimeMs)
    return fail(`${detail}, so tokens of ${tokenLifetimeMs / 1000} s arrive expired`, fix);
  return Math.abs(aheadMs) > TOLERATED_MS || aheadMs > tokenLifetimeMs / 2 ? warn(detail, fix) : pass(detail);
}

import type { Scaler } from "../../apis/node-network-config.ts";

/** Growth waits until demand has been still for this long, so that a burst is one write. The spares serve meanwhile. */
const QUIET_MS = 1000;
/** Half of the time that an ADD waits, which leaves the other half to the cloud. */
const GATHER_MS = 5000;
const DAMPING_MS = 60_000;

export function poolTarget(demand: number, scaler: Scaler, exhausted: boolean): number {
  const { mode, batchSize, minFreePercent, maxIPs } = scaler;
  if (mode === "Static") return maxIPs;
  if (exhausted) return Math.min(demand + 1, maxIPs);
  const minFree = Math.ceil((batchSize * minFreePercent) / 100);
  return Math.min(batchSize * Math.ceil((demand + minFree) / batchSize), maxIPs);
}

export interface Load {
  readonly demand: number;
  readonly scaler: Scaler;
  readonly exhausted: boolean;
  /** The count that stands: the spec's, or the pool's size if the spec has none. */
  readonly requested: number;
}

export interface Sizing {
  readonly count: number;
  /** When the count may change though the load does not. */
  readonly reviewInMs: number;
}

/** Turns demand over time into the number of addresses to ask for. Times are monotonic. */
export class Sizer {
  /** When each recent target last held. Infinity marks the present one. */
  readonly #heldUntil = new Map<number, number>();
  #demand = 0;
  #roseAt = -Infinity;
  #shortSince: number | undefined;

  size({ demand, scaler, exhausted, requested }: Load, now: number): Sizing {
    if (demand > this.#demand) this.#roseAt = now;
    this.#demand = demand;
    // A restart forgets the last minute, so it takes the standing request for that minute's peak.
    if (this.#heldUntil.size === 0) this.#heldUntil.set(requested, now);
    if (exhausted) this.#heldUntil.clear();
    const peak = this.#peak(poolTarget(demand, scaler, exhausted), now);
    const count = Math.min(peak.count, scaler.maxIPs);

    this.#shortSince = count > requested ? (this.#shortSince ?? now) : undefined;
    const dueAt = Math.min(this.#roseAt + QUIET_MS, (this.#shortSince ?? -Infinity) + GATHER_MS);
    if (requested > 0 && dueAt > now) return { count: requested, reviewInMs: dueAt - now };
    this.#shortSince = undefined;
    return { ...peak, count };
  }

  /** The highest target of the last minute. */
  #peak(target: number, now: number): Sizing {
    for (const [count, until] of this.#heldUntil) {
      if (until === Infinity) this.#heldUntil.set(count, now);
      else if (now - until >= DAMPING_MS) this.#heldUntil.delete(count);
    }
    this.#heldUntil.set(target, Infinity);
    const count = Math.max(...this.#heldUntil.keys());
    return { count, reviewInMs: (this.#heldUntil.get(count) ?? now) + DAMPING_MS - now };
  }
}

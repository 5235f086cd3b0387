import type { LeaseKey } from "../../cni/protocol.ts";
import { type Clock, pause } from "../../runtime/clock.ts";
import { sameKey } from "./ledger.ts";

export interface Waiter {
  readonly key: LeaseKey;
  readonly pod: string | undefined;
  /** A DEL for the key has come since this ADD did. */
  cancelled: boolean;
  bell: AbortController;
}

/** The ADDs that have no answer yet, in the order of their arrival. */
export class WaitingAdds {
  readonly #clock: Clock;
  readonly #waiters = new Set<Waiter>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get pods(): (string | undefined)[] {
    return [...this.#waiters].map(({ pod }) => pod);
  }

  enter(key: LeaseKey, pod: string | undefined): Waiter {
    const waiter = { key, pod, cancelled: false, bell: new AbortController() };
    this.#waiters.add(waiter);
    return waiter;
  }

  leave(waiter: Waiter): void {
    this.#waiters.delete(waiter);
  }

  /** Ends early if the waiter has been woken since its last sleep. */
  async sleep(waiter: Waiter, ms: number, signal: AbortSignal): Promise<void> {
    const ring = () => waiter.bell.abort();
    if (signal.aborted) return;
    signal.addEventListener("abort", ring);
    await pause(this.#clock, ms, waiter.bell.signal);
    signal.removeEventListener("abort", ring);
    waiter.bell = new AbortController();
  }

  wakeAll(): void {
    for (const { bell } of this.#waiters) bell.abort();
  }

  cancel(key: LeaseKey): void {
    for (const waiter of this.#waiters) {
      if (!sameKey(waiter.key, key)) continue;
      waiter.cancelled = true;
      waiter.bell.abort();
    }
  }
}

import type { Clock } from "./clock.ts";
import { untilAborted } from "./signals.ts";

/**
 * Holds a leader's writes back while another may have taken over. A paused virtual machine's timers stand still, so
 * when it wakes only wall time shows that its Lease ran out. A clock that was merely set forward costs one renewal's wait.
 */
export class Fence {
  readonly #clock: Clock;
  /** The wall time until which each Lease is sure to be held. */
  readonly #heldUntil = new Map<string, number>();
  readonly #waiting: (() => void)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  extend(lease: string, until: number): void {
    this.#heldUntil.set(lease, until);
    this.#announce();
  }

  /** Abort the work that ran under the Lease first. */
  drop(lease: string): void {
    this.#heldUntil.delete(lease);
    this.#announce();
  }

  /** Call it just before each write. An urgent one, such as a renewal, never waits. Rejects if the signal aborts. */
  async pass(signal: AbortSignal, { urgent = false } = {}): Promise<void> {
    while (!urgent && this.#clock.now() > Math.min(...this.#heldUntil.values())) {
      await untilAborted(new Promise<void>((resolve) => this.#waiting.push(resolve)), signal);
    }
  }

  #announce(): void {
    for (const wake of this.#waiting.splice(0)) wake();
  }
}

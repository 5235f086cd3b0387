import type { Clock } from "../../pkg/runtime/clock.ts";

interface Timer {
  at: number;
  readonly owner: object | undefined;
  readonly callback: () => void;
}

/** The time of one replay. It moves only when told to, and its timers fire only when asked, one at a time. */
export class StageClock {
  readonly #epoch = Date.now();
  readonly #timers = new Set<Timer>();
  /** The owners whose time stands still, and since when. */
  readonly #stopped = new Map<object | undefined, number>();
  readonly #lostMs = new Map<object, number>();
  elapsed = 0;

  now = () => this.#epoch + this.elapsed;

  after(ms: number, callback: () => void, owner?: object) {
    const timer = { at: (this.#stopped.get(owner) ?? this.elapsed) + ms, owner, callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** The clock of one process. */
  of(owner: object, within: (callback: () => void) => void): Clock {
    let readings = 0;
    return {
      now: this.now,
      // No two readings of a real clock are the same, and berth orders its reads and writes by them.
      monotonic: () => (this.#stopped.get(owner) ?? this.elapsed) - (this.#lostMs.get(owner) ?? 0) + readings++ * 1e-6,
      after: (ms, callback) => this.after(ms, () => within(callback), owner),
    };
  }

  /** As when a machine is suspended: the owner's timers and monotonic time stand still, and wall time does not. */
  stop(owner: object) {
    if (!this.#stopped.has(owner)) this.#stopped.set(owner, this.elapsed);
  }

  resume(owner: object) {
    const lost = this.elapsed - (this.#stopped.get(owner) ?? this.elapsed);
    this.#stopped.delete(owner);
    this.#lostMs.set(owner, (this.#lostMs.get(owner) ?? 0) + lost);
    for (const timer of this.#timers) if (timer.owner === owner) timer.at += lost;
  }

  /** How long until the next timer is due. */
  get idleMs() {
    return Math.max(Math.ceil((this.#next()?.at ?? Infinity) - this.elapsed), 0);
  }

  /** Fires the earliest timer if it is due, and says whether it did. */
  fireNext() {
    const timer = this.#next();
    if (!timer || timer.at > this.elapsed) return false;
    this.#timers.delete(timer);
    timer.callback();
    return true;
  }

  #next() {
    let first: Timer | undefined;
    for (const timer of this.#timers) {
      if (!this.#stopped.has(timer.owner) && timer.at < (first?.at ?? Infinity)) first = timer;
    }
    return first;
  }
}

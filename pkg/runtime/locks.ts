export interface Claim {
  /** Who asks, for the report. */
  readonly holder: string;
  /** Higher goes first; equals go in order of arrival. */
  readonly priority: number;
}

export interface LockReport {
  readonly key: string;
  readonly holder: string;
  readonly waiting: readonly string[];
}

interface Waiter extends Claim {
  readonly grant: () => void;
}

interface Lock {
  holder: string;
  readonly waiters: Waiter[];
}

/** Mutual exclusion by resource key, such as `port/<id>`. */
export class KeyedLocks {
  readonly #locks = new Map<string, Lock>();

  /** Runs work while holding every key. Keys are taken in sorted order, so two callers cannot deadlock. */
  async holding<T>(keys: readonly string[], claim: Claim, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const held: string[] = [];
    try {
      for (const key of [...new Set(keys)].sort()) {
        await this.#acquire(key, claim, signal);
        held.push(key);
      }
      return await work();
    } finally {
      for (const key of held) this.#release(key);
    }
  }

  report(): LockReport[] {
    return [...this.#locks].map(([key, { holder, waiters }]) => ({
      key,
      holder,
      waiting: waiters.map((waiter) => waiter.holder),
    }));
  }

  #acquire(key: string, claim: Claim, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const lock = this.#locks.get(key);
    if (!lock) {
      this.#locks.set(key, { holder: claim.holder, waiters: [] });
      return Promise.resolve();
    }
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        lock.waiters.splice(lock.waiters.indexOf(waiter), 1);
        reject(signal.reason);
      };
      const waiter: Waiter = {
        ...claim,
        grant() {
          signal.removeEventListener("abort", leave);
          resolve();
        },
      };
      signal.addEventListener("abort", leave, { once: true });
      lock.waiters.splice(lock.waiters.findLastIndex((other) => other.priority >= claim.priority) + 1, 0, waiter);
    });
  }

  #release(key: string): void {
    const lock = this.#locks.get(key);
    const next = lock?.waiters.shift();
    if (lock && next) {
      lock.holder = next.holder;
      next.grant();
    } else {
      this.#locks.delete(key);
    }
  }
}

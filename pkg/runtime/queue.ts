import { type Backoff, backoffDelay } from "./backoff.ts";
import type { Environment } from "./environment.ts";
import { type QueueMetrics, queueMetrics } from "./queue-metrics.ts";
import { type Capacity, Shares } from "./shares.ts";

/** How the workers are shared between kinds of keys. */
export interface Sharing extends Capacity {
  /** Asked as the key joins the queue. */
  readonly kindOf: (key: string) => string;
}

const ONE_KIND: Sharing = { limit: Infinity, kept: 0, kindOf: () => "" };

/**
 * Keys waiting to be worked on, oldest first within each kind. Adding a waiting key changes nothing, and a key is never
 * with two workers: one that is added while it is being worked on comes back once that work is done.
 */
export class WorkQueue {
  readonly #clock: Environment["clock"];
  readonly #metrics: QueueMetrics;
  readonly #backoff: Backoff;
  readonly #sharing: Sharing;
  readonly #turns = new Shares<string>();
  /** Waiting keys, with the time each was added. */
  readonly #waiting = new Map<string, number>();
  readonly #active = new Map<string, { readonly kind: string; readonly since: number; again: boolean }>();
  readonly #delayed = new Map<string, { readonly due: number; readonly cancel: () => void }>();
  readonly #failures = new Map<string, number>();
  readonly #idleWorkers: ((key: string | undefined) => void)[] = [];
  #closed = false;

  constructor(name: string, backoff: Backoff, { clock, metrics }: Environment, sharing = ONE_KIND) {
    this.#clock = clock;
    this.#backoff = backoff;
    this.#sharing = sharing;
    this.#metrics = queueMetrics(metrics, name, () =>
      Array.from(this.#active.values(), ({ since }) => this.#secondsSince(since)),
    );
  }

  add(key: string): void {
    if (this.#closed || this.#waiting.has(key)) return;
    const active = this.#active.get(key);
    if (active) {
      active.again = true;
      return;
    }
    this.#metrics.adds.inc();
    this.#waiting.set(key, this.#clock.monotonic());
    this.#turns.add(this.#sharing.kindOf(key), key);
    this.#dispatch();
  }

  /** Adds the key later. Of two delays the earlier one holds, and taking the key in the meantime cancels it. */
  addAfter(key: string, ms: number): void {
    const due = this.#clock.monotonic() + ms;
    if (this.#closed || (this.#delayed.get(key)?.due ?? Infinity) <= due) return;
    this.#cancelDelay(key);
    const cancel = this.#clock.after(ms, () => {
      this.#delayed.delete(key);
      this.add(key);
    });
    this.#delayed.set(key, { due, cancel });
  }

  /** Adds the key after a delay that grows with each call until `forget`. Returns that delay. */
  retry(key: string): number {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#failures.set(key, failures);
    this.#metrics.retries.inc();
    const delay = backoffDelay(this.#backoff, failures);
    this.addAfter(key, delay);
    return delay;
  }

  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** The next key, which the caller must hand back with `done`, or undefined once the queue is closed. */
  take(): Promise<string | undefined> {
    if (this.#closed) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      this.#idleWorkers.push(resolve);
      this.#dispatch();
    });
  }

  done(key: string): void {
    const active = this.#active.get(key);
    if (!active) return;
    this.#active.delete(key);
    this.#metrics.worked.observe(this.#secondsSince(active.since));
    this.#turns.finish(active.kind);
    if (active.again) this.add(key);
    this.#dispatch();
  }

  /** Drops all that waits and sends the workers home. */
  close(): void {
    this.#closed = true;
    this.#waiting.clear();
    for (const key of this.#delayed.keys()) this.#cancelDelay(key);
    for (const worker of this.#idleWorkers.splice(0)) worker(undefined);
    this.#metrics.depth.set(0);
  }

  #dispatch(): void {
    while (this.#idleWorkers.length > 0) {
      const next = this.#turns.start(this.#sharing);
      if (!next) break;
      const { kind, item: key } = next;
      const since = this.#clock.monotonic();
      this.#metrics.queued.observe(this.#secondsSince(this.#waiting.get(key) ?? since));
      this.#waiting.delete(key);
      this.#cancelDelay(key);
      this.#active.set(key, { kind, since, again: false });
      this.#idleWorkers.shift()?.(key);
    }
    this.#metrics.depth.set(this.#waiting.size);
  }

  #cancelDelay(key: string): void {
    this.#delayed.get(key)?.cancel();
    this.#delayed.delete(key);
  }

  #secondsSince(start: number): number {
    return (this.#clock.monotonic() - start) / 1000;
  }
}

import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { describeError } from "../observability/logger.ts";
import type { Backoff } from "./backoff.ts";
import { pause } from "./clock.ts";
import type { Environment } from "./environment.ts";
import type { Outcome } from "./outcome.ts";
import { WorkQueue } from "./queue.ts";
import { whenAborted } from "./signals.ts";

/** Brings one key's object to its wanted state from whatever state it is in. */
export type Reconcile = (key: string, signal: AbortSignal) => Promise<Outcome>;

export interface LoopOptions {
  /** Names the queue in metrics. */
  readonly name: string;
  readonly workers: number;
  readonly reconcile: Reconcile;
  readonly backoff?: Backoff;
  /** Kinds of keys share the workers fairly, and of several workers no kind gets all. */
  readonly kindOf?: ((key: string) => string) | undefined;
}

const DEFAULT_BACKOFF: Backoff = { initialMs: 250, maxMs: 60_000 };
/** Passes that caches can answer never wait for I/O, so thousands in a row would hold up everything else. */
const PASSES_PER_TURN = 8;

/** Workers on a queue. A failure is logged here, once, and retried with back-off for as long as it takes. */
export class ReconcileLoop {
  readonly #options: LoopOptions;
  readonly #log: Environment["log"];
  readonly #queue: WorkQueue;

  constructor(options: LoopOptions, env: Environment) {
    this.#options = options;
    this.#log = env.log;
    const { name, workers, backoff = DEFAULT_BACKOFF, kindOf } = options;
    this.#queue = new WorkQueue(name, backoff, env, kindOf && { limit: workers, kept: 1, kindOf });
  }

  /** Keys added before `run` wait for it. */
  add(key: string): void {
    this.#queue.add(key);
  }

  /** Of two delays the earlier one holds. */
  addAfter(key: string, ms: number): void {
    this.#queue.addAfter(key, ms);
  }

  /** Resolves after the signal has aborted and every worker has stopped. */
  async run(signal: AbortSignal): Promise<void> {
    const workers = Array.from({ length: this.#options.workers }, () => this.#work(signal));
    await whenAborted(signal);
    this.#queue.close();
    await Promise.all(workers);
  }

  async #work(signal: AbortSignal): Promise<void> {
    let passes = 0;
    for (let key = await this.#queue.take(); key !== undefined && !signal.aborted; key = await this.#queue.take()) {
      try {
        this.#follow(key, await this.#options.reconcile(key, signal));
      } catch (error) {
        if (signal.aborted) return;
        const retryInMs = this.#queue.retry(key);
        this.#log.error("Reconcile failed", { key, error: describeError(error), retryInMs });
      } finally {
        this.#queue.done(key);
      }
      if (++passes % PASSES_PER_TURN === 0) await yieldToEventLoop();
    }
  }

  #follow(key: string, outcome: Outcome): void {
    if (outcome.kind === "done") return this.#queue.forget(key);
    this.#log.debug("Waiting", { key, reason: outcome.reason, ms: outcome.ms });
    this.#queue.addAfter(key, outcome.ms);
  }
}

/** Runs a pass now and again each interval after it ends, until the signal aborts. A failed pass is logged. */
export async function periodically(
  { what, intervalMs }: { readonly what: string; readonly intervalMs: number },
  { clock, log }: Environment,
  signal: AbortSignal,
  pass: (signal: AbortSignal) => Promise<void> | void,
): Promise<void> {
  while (!signal.aborted) {
    try {
      await pass(signal);
    } catch (error) {
      if (!signal.aborted) log.error(`${what} failed`, { error: describeError(error), retryInMs: intervalMs });
    }
    await pause(clock, intervalMs, signal);
  }
}

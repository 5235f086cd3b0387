import type { KubeClient } from "../../kube/client.ts";
import { isForbidden, isNotFound } from "../../kube/errors.ts";
import { describeError } from "../../observability/logger.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import type { Environment } from "../../runtime/environment.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import { type Entry, SHARDS, shardOf } from "./entry.ts";
import type { SinkMetrics } from "./metrics.ts";
import { Shard, UnusableLedgerError } from "./shard.ts";

export interface LedgerOptions {
  readonly kube: KubeClient;
  readonly namespace: string;
  readonly sink: string;
  readonly failing: SinkMetrics["failingShards"];
  /** The names of all Nodes. */
  readonly names: () => readonly string[];
  /** A Node's entry in a new ledger. */
  readonly firstEntry: (name: string) => Entry | undefined;
  /** The name's entry has been read, and may be behind its Node. */
  readonly onLoaded: (name: string) => void;
  /** The name's pending event is safe in Kubernetes, and may be sent. */
  readonly onRecorded: (name: string) => void;
}

/** An event waits this long for others to share its write. */
const EVENT_BATCH_MS = 50;
/** Nothing waits for other changes, and losing one costs at most a duplicate. */
const LAZY_BATCH_MS = 2000;
const RETRY = { initialMs: 250, maxMs: 10_000 };
/** A former leader's last write can land after this one has read the shard, and may record an event. */
const RECHECK = { what: "Checking the ledger", intervalMs: 2 * 60_000 };
const WRITERS = 4;
const LAST_WRITE_MS = 2000;

/** One sink's entries, spread over ConfigMaps and written in batches. A shard in trouble holds up only its own Nodes. */
export class Ledger {
  readonly #options: LedgerOptions;
  readonly #env: Environment;
  readonly #shards: readonly Shard[];
  readonly #loop: ReconcileLoop;
  /** By shard, while it fails. */
  readonly #failures = new Map<number, number>();
  readonly #toRecheck = new Set<number>();
  readonly #reported = new Set<string>();

  constructor(options: LedgerOptions, env: Environment) {
    const { kube, namespace, sink } = options;
    this.#options = options;
    this.#env = env;
    this.#shards = Array.from(
      { length: SHARDS },
      (_, index) => new Shard(kube, { namespace, name: `berth-ledger-${sink}-${index}` }),
    );
    const reconcile = (key: string, signal: AbortSignal): Promise<Outcome> => this.#reconcile(Number(key), signal);
    this.#loop = new ReconcileLoop({ name: `ledger-${sink}`, workers: WRITERS, reconcile }, env);
  }

  /** Replaces the name's entry and returns it. Does nothing before its shard is read; `onLoaded` follows then. */
  update(name: string, change: (entry: Entry | undefined) => Entry | undefined): Entry | undefined {
    const index = shardOf(name);
    const shard = this.#shards[index];
    if (!shard?.entries) return undefined;
    const before = shard.entries.get(name);
    const after = change(before);
    if (JSON.stringify(before) === JSON.stringify(after)) return before;
    shard.set(name, after);
    if (!this.#failures.has(index)) this.#loop.addAfter(String(index), after?.pending ? EVENT_BATCH_MS : LAZY_BATCH_MS);
    return after;
  }

  /** The name's entry, if its event is recorded and not yet delivered. */
  due(name: string): Entry | undefined {
    const shard = this.#shards[shardOf(name)];
    const entry = shard?.entries?.get(name);
    return entry?.pending && entry === shard?.recorded.get(name) ? entry : undefined;
  }

  /** In place of `run`: the entries that it would begin with, and how many ConfigMaps it would create. */
  async preview(signal: AbortSignal): Promise<{ entries: ReadonlyMap<string, Entry>; missing: number }> {
    await Promise.all(this.#shards.map((shard, index) => this.#read(shard, index, signal)));
    return {
      entries: new Map(this.#shards.flatMap((shard) => [...(shard.entries ?? [])])),
      missing: this.#shards.filter((shard) => !shard.isSaved).length,
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const queueAll = (): void => {
      for (const index of this.#shards.keys()) {
        this.#toRecheck.add(index);
        this.#loop.add(String(index));
      }
    };
    await Promise.all([periodically(RECHECK, this.#env, signal, queueAll), this.#loop.run(signal)]);
    // This only spares the sink duplicates from the next leader, so it may fail.
    await Promise.allSettled(this.#shards.map((shard) => shard.save(AbortSignal.timeout(LAST_WRITE_MS))));
  }

  async #reconcile(index: number, signal: AbortSignal): Promise<Outcome> {
    const shard = this.#shards[index];
    if (!shard) return done;
    try {
      if (this.#toRecheck.delete(index) && shard.isSaved) await shard.recheck(signal);
      if (!shard.entries) await this.#load(shard, index, signal);
      const before = shard.recorded;
      await shard.save(signal);
      for (const [name, entry] of shard.recorded)
        if (entry.pending && entry !== before.get(name)) this.#options.onRecorded(name);
      this.#failures.delete(index);
      if (this.#failures.size === 0) this.#reported.clear();
      // A change made while the shard counted as failing has asked for no write of its own.
      return shard.isSaved ? done : wait(shard.entries ? LAZY_BATCH_MS : EVENT_BATCH_MS, "more is to be written");
    } catch (error) {
      signal.throwIfAborted();
      this.#report(error);
      const failures = (this.#failures.get(index) ?? 0) + 1;
      this.#failures.set(index, failures);
      return wait(backoffDelay(RETRY, failures), "the ledger failed");
    } finally {
      this.#options.failing.set(this.#failures.size);
    }
  }

  async #load(shard: Shard, index: number, signal: AbortSignal): Promise<void> {
    const { onLoaded, onRecorded } = this.#options;
    await this.#read(shard, index, signal);
    for (const name of new Set([...shard.recorded.keys(), ...this.#namesIn(index)])) onLoaded(name);
    for (const { name, pending } of shard.recorded.values()) if (pending) onRecorded(name);
  }

  #read(shard: Shard, index: number, signal: AbortSignal): Promise<void> {
    return shard.load(() => this.#namesIn(index).flatMap((name) => this.#options.firstEntry(name) ?? []), signal);
  }

  #namesIn(index: number): string[] {
    return this.#options.names().filter((name) => shardOf(name) === index);
  }

  /** Says each kind of trouble once, however many shards have it. */
  #report(error: unknown): void {
    const { namespace } = this.#options;
    let fix: string | undefined;
    if (isForbidden(error)) fix = `grant get, create and update on configmaps in the namespace ${namespace}`;
    if (isNotFound(error)) fix = `create the namespace ${namespace}`;
    const kind = error instanceof UnusableLedgerError ? error.message : (fix ?? "other");
    if (this.#reported.has(kind)) return;
    this.#reported.add(kind);
    this.#env.log.error("Cannot use the ledger, so events wait", { fix, error: describeError(error) });
  }
}

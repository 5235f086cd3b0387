import { isDeepStrictEqual } from "node:util";
import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import { describeError } from "../../observability/logger.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import { pause } from "../../runtime/clock.ts";
import { type Dialect, type DialectParts, NotSpokenError, type Shortfalls, StuckError } from "./dialect.ts";

const HEARTBEAT_MS = 2000;
const RETRY = { initialMs: 100, maxMs: 3000 };

interface LinkParts extends DialectParts {
  readonly url: string;
  /** The protocols that the gateway may speak, in the order to try them. Each call begins a conversation. */
  readonly dialects: readonly (() => Dialect)[];
  /** Called when the gateway accepts a key's change, begins to fail it, or serves it more or less fully. */
  readonly notify: (key: string) => void;
}

/** One change of one key. A later change is another object, which an answer to an earlier push does not settle. */
interface Pending {
  failureTold: boolean;
}

/** Keeps one gateway up to date. One request is under way at a time, and the next carries all that changed meanwhile. */
export class Link {
  readonly #parts: LinkParts;
  readonly #pending = new Map<string, Pending>();
  #dialect: Dialect | undefined;
  /** That of the last push that succeeded. */
  #protocol: string | undefined;
  /** The table makes a new list for each change, so even one that is undone before its answer is sent again. */
  #acceptedNodes: readonly string[] | undefined;
  #shortfalls: Shortfalls = new Map();
  #failure: { readonly problem: string; readonly stuck: boolean } | undefined;
  #idle: AbortController | undefined;

  constructor(parts: LinkParts) {
    this.#parts = parts;
  }

  accepted(key: string): boolean {
    return this.#settled(key) && this.#shortfalls.get(key)?.refusal === undefined;
  }

  /** Why the key is not accepted, where that is more than a matter of time. */
  problem(key: string): string | undefined {
    const problem = this.#settled(key) ? this.#shortfalls.get(key)?.refusal : this.#failure?.problem;
    return problem && this.#named(problem);
  }

  warnings(key: string): readonly Notice[] {
    const warnings = this.#shortfalls.get(key)?.warnings ?? [];
    if (!this.#failure?.stuck || !this.accepted(key)) return warnings;
    return [...warnings, { reason: "GatewayOutOfDate", message: this.#named(this.#failure.problem) }];
  }

  changed(key: string): void {
    this.#pending.set(key, { failureTold: false });
    this.#parts.metrics.pending.set(this.#pending.size);
    this.wake();
  }

  /** Has the key announced when it is accepted, if it is not yet. */
  follow(key: string): void {
    if (!this.#settled(key) && !this.#pending.has(key)) this.changed(key);
  }

  wake(): void {
    this.#idle?.abort();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, table, connection } = this.#parts;
    const wake = (): void => this.wake();
    signal.addEventListener("abort", wake);
    for (let failures = 0; !signal.aborted; ) {
      try {
        await this.#converse(signal);
        failures = 0;
      } catch (error) {
        if (!signal.aborted) this.#fail(error);
        await pause(clock, backoffDelay(RETRY, ++failures), signal);
        continue;
      }
      if (signal.aborted || this.#pending.size > 0 || this.#acceptedNodes !== table.nodes) continue;
      this.#idle = new AbortController();
      await pause(clock, HEARTBEAT_MS, this.#idle.signal);
    }
    signal.removeEventListener("abort", wake);
    connection.close();
  }

  /** Until the gateway has taken a full table it may hold anything, so not even a key's absence is settled. */
  #settled(key: string): boolean {
    return this.#acceptedNodes !== undefined && !this.#pending.has(key);
  }

  #named(problem: string): string {
    return `gateway ${this.#parts.url}: ${problem}`;
  }

  async #converse(signal: AbortSignal): Promise<void> {
    try {
      // Greeting first spares building a large push for a gateway that is not there.
      if (this.#failure) await this.#dialect?.greet(signal);
      if (this.#dialect) return await this.#push(this.#dialect, signal);
    } catch (error) {
      if (!(error instanceof NotSpokenError)) throw error;
    }
    await this.#push(await this.#detect(signal), signal);
  }

  async #detect(signal: AbortSignal): Promise<Dialect> {
    let unspoken: unknown;
    for (const begin of this.#parts.dialects) {
      // Kept whatever else the greeting says, since a conversation learns from refusals too.
      const dialect = (this.#dialect = begin());
      try {
        await dialect.greet(signal);
        return dialect;
      } catch (error) {
        if (!(error instanceof NotSpokenError)) throw error;
        unspoken = error;
      }
    }
    this.#dialect = undefined;
    throw unspoken;
  }

  async #push(dialect: Dialect, signal: AbortSignal): Promise<void> {
    const { table, metrics, notify, clock, log } = this.#parts;
    const { restMs } = dialect;
    if (restMs > 0) await pause(clock, restMs, signal);
    const { nodes } = table;
    const carried = [...this.#pending];
    const shortfalls = await dialect.push(() => [...this.#pending.keys()], signal);

    const settled = carried.filter(([key, change]) => this.#pending.get(key) === change).map(([key]) => key);
    const differing = [...shortfalls.keys(), ...this.#shortfalls.keys()].filter(
      (key) => !isDeepStrictEqual(shortfalls.get(key), this.#shortfalls.get(key)),
    );
    const freed = this.#failure?.stuck ? table.services.keys() : [];
    if (this.#failure || this.#protocol !== dialect.name)
      log.info("The gateway is up to date", { protocol: dialect.name });
    this.#protocol = dialect.name;
    this.#acceptedNodes = nodes;
    this.#shortfalls = shortfalls;
    this.#failure = undefined;
    for (const key of settled) this.#pending.delete(key);
    metrics.up.set(1);
    metrics.pending.set(this.#pending.size);
    for (const key of new Set([...settled, ...differing, ...freed])) notify(key);
  }

  #fail(error: unknown): void {
    const { log, metrics, table, notify } = this.#parts;
    const [problem, stuck] = [describeError(error), error instanceof StuckError];
    if (problem !== this.#failure?.problem) log.warn("Cannot update the gateway; retrying", { error: problem });
    const keys = new Set(stuck === (this.#failure?.stuck ?? false) ? [] : table.services.keys());
    this.#failure = { problem, stuck };
    metrics.up.set(0);
    for (const [key, change] of this.#pending) {
      if (!change.failureTold) keys.add(key);
      change.failureTold = true;
    }
    for (const key of keys) notify(key);
  }
}

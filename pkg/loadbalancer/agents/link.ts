import { describeError } from "../../observability/logger.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import { pause } from "../../runtime/clock.ts";
import type { Environment } from "../../runtime/environment.ts";
import { type Answer, REFUSALS, type Update } from "../../wire/messages.ts";
import type { Table } from "../../wire/table.ts";
import type { GatewayClient } from "./client.ts";
import type { LinkMetrics } from "./metrics.ts";
import { Session } from "./session.ts";

const HEARTBEAT_MS = 2000;
const RETRY = { initialMs: 100, maxMs: 3000 };

interface LinkParts {
  readonly url: string;
  readonly table: Table;
  readonly client: GatewayClient;
  readonly metrics: LinkMetrics;
  /** Called when the gateway accepts a key's change, or begins to fail it. */
  readonly notify: (key: string) => void;
}

/** One change of one key. A later change is another object, which an answer to an earlier push does not settle. */
interface Pending {
  failureTold: boolean;
}

/** Keeps one gateway up to date. One request is under way at a time, and the next carries all that changed meanwhile. */
export class Link {
  readonly #parts: LinkParts;
  readonly #env: Environment;
  readonly #pending = new Map<string, Pending>();
  /** The table makes a new list for each change, so even one that is undone before its answer is sent again. */
  #acceptedNodes: readonly string[] | undefined;
  #problem: string | undefined;
  #idle: AbortController | undefined;

  constructor(parts: LinkParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
  }

  /** Why the last request failed, if it did. */
  get problem(): string | undefined {
    return this.#problem && `gateway ${this.#parts.url}: ${this.#problem}`;
  }

  /** Until the gateway has taken a full table it may hold anything, so not even a key's absence is accepted. */
  accepted(key: string): boolean {
    return this.#acceptedNodes !== undefined && !this.#pending.has(key);
  }

  changed(key: string): void {
    this.#pending.set(key, { failureTold: false });
    this.#parts.metrics.pending.set(this.#pending.size);
    this.wake();
  }

  /** Has the key announced when it is accepted, if it is not yet. */
  follow(key: string): void {
    if (!this.accepted(key) && !this.#pending.has(key)) this.changed(key);
  }

  wake(): void {
    this.#idle?.abort();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#env;
    const session = new Session(clock);
    const wake = (): void => this.wake();
    signal.addEventListener("abort", wake);
    for (let failures = 0; !signal.aborted; ) {
      try {
        // Greeting first spares building a large push for a gateway that is not there.
        if (failures > 0 || session.base === undefined) await this.#greet(session, signal);
        await this.#push(session, signal);
        failures = 0;
      } catch (error) {
        if (!signal.aborted) this.#fail(describeError(error));
        await pause(clock, backoffDelay(RETRY, ++failures), signal);
        continue;
      }
      if (signal.aborted || this.#pending.size > 0 || this.#acceptedNodes !== this.#parts.table.nodes) continue;
      this.#idle = new AbortController();
      await pause(clock, HEARTBEAT_MS, this.#idle.signal);
    }
    signal.removeEventListener("abort", wake);
    this.#parts.client.close();
  }

  async #greet(session: Session, signal: AbortSignal): Promise<void> {
    const answer = await this.#send(session, { kind: "delta", base: session.base ?? 0, services: [] }, signal);
    if (answer.result !== "accepted" && answer.result !== "resync") throw refusal(answer);
  }

  async #push(session: Session, signal: AbortSignal): Promise<void> {
    const { table, metrics, notify } = this.#parts;
    const { nodes } = table;
    const carried = [...this.#pending];
    const update = this.#update(session.base);
    const answer = await this.#send(session, update, signal);
    if (answer.result === "resync" && update.kind === "delta" && session.base === undefined) {
      return this.#push(session, signal);
    }
    if (answer.result !== "accepted") throw refusal(answer);

    session.settle();
    if (update.kind === "full" || this.#problem !== undefined) this.#env.log.info("The gateway is up to date");
    this.#acceptedNodes = nodes;
    this.#problem = undefined;
    const settled = carried.filter(([key, change]) => this.#pending.get(key) === change);
    for (const [key] of settled) this.#pending.delete(key);
    metrics.up.set(1);
    metrics.pending.set(this.#pending.size);
    for (const [key] of settled) notify(key);
  }

  #update(base: number | undefined): Update {
    const { nodes, services } = this.#parts.table;
    const entries = (keys: Iterable<string>) =>
      Array.from(keys, (key) => ({ key, frontends: services.get(key) ?? [] }));
    if (base === undefined) return { kind: "full", nodes, services: entries(services.keys()) };
    const changedNodes = nodes === this.#acceptedNodes ? undefined : nodes;
    return { kind: "delta", base, nodes: changedNodes, services: entries(this.#pending.keys()) };
  }

  async #send(session: Session, update: Update, signal: AbortSignal): Promise<Answer> {
    const { clock } = this.#env;
    const isHeartbeat = update.kind === "delta" && update.nodes === undefined && update.services.length === 0;
    const startedAt = clock.monotonic();
    let result = "unanswered";
    try {
      const answer = await this.#parts.client.send(session.next(), update, signal);
      result = answer.result === "accepted" || Object.hasOwn(REFUSALS, answer.result) ? answer.result : "failed";
      session.learn(answer);
      return answer;
    } finally {
      this.#parts.metrics.pushed(
        isHeartbeat ? "heartbeat" : update.kind,
        result,
        (clock.monotonic() - startedAt) / 1000,
      );
    }
  }

  #fail(problem: string): void {
    if (problem !== this.#problem) this.#env.log.warn("Cannot update the gateway; retrying", { error: problem });
    this.#problem = problem;
    this.#parts.metrics.up.set(0);
    const untold = [...this.#pending].filter(([, change]) => !change.failureTold);
    for (const [key, change] of untold) {
      change.failureTold = true;
      this.#parts.notify(key);
    }
  }
}

const refusal = ({ result, message }: Answer): Error => new Error(`refused as ${result}: ${message}`.slice(0, 600));

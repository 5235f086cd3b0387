import { isDeepStrictEqual } from "node:util";
import type { Response } from "got";
import { SignJWT } from "jose/jwt/sign";
import { backoffDelay } from "../../../runtime/backoff.ts";
import { LBAAS_CLAIM, LBAAS_MEDIA_TYPE, LBAAS_PATH, type LbaasConfig } from "../../../wire/lbaas.ts";
import type { Request } from "../connection.ts";
import { type Dialect, type DialectParts, NotSpokenError, type Shortfalls, StuckError } from "../dialect.ts";
import { type Fitted, fit, TOO_LARGE } from "./fit.ts";
import { lastUpdates } from "./updates.ts";

/** The agent answers a push only after it has reloaded keepalived and nftables. */
const DEADLINE_MS = { apply: 30_000, look: 5000 };
/** Each push costs the agent a reload, and a failed one a restart of the service, so changes gather in between. */
const REST = { initialMs: 1000, maxMs: 15_000 };
/** How often the state is sent again to an agent whose metrics do not show whether it still has it. */
const BLIND_REPEAT_MS = 10_000;

/** A configuration that the agent has applied. */
interface Applied {
  readonly config: LbaasConfig;
  readonly at: number;
  /** The time of its last update, as its metrics gave it just afterwards. */
  readonly stamp: number | undefined;
}

/**
 * ch-k8s-lbaas's protocol. It has no heartbeat, and even an unchanged push can cause a reload. So the agent's metrics are
 * watched instead: the time of its last update changes when it restarts, and when someone else has written to it.
 */
export class LbaasDialect implements Dialect {
  readonly name = "ch-k8s-lbaas";
  readonly #parts: DialectParts;
  /** The last translation that the agent took. */
  #taken: Fitted | undefined;
  /** The Nodes of the table that `#taken` stands for in full. Undefined while a change is outstanding. */
  #takenNodes: readonly string[] | undefined;
  /** Undefined when the agent may hold anything. */
  #applied: Applied | undefined;
  #refusals = 0;
  #restUntil = 0;

  constructor(parts: DialectParts) {
    this.#parts = parts;
  }

  get restMs(): number {
    return this.#restUntil - this.#parts.clock.monotonic();
  }

  async greet(signal: AbortSignal): Promise<void> {
    const { statusCode } = await this.#look(LBAAS_PATH, signal);
    if (statusCode === 404) throw notSpoken();
  }

  async push(changed: () => readonly string[], signal: AbortSignal): Promise<Shortfalls> {
    const { table } = this.#parts;
    const { nodes } = table;
    const unchanged = nodes === this.#takenNodes && changed().length === 0;
    this.#takenNodes = undefined;
    const fitted = unchanged ? this.#taken : fit(table, this.#taken?.services);
    // While nothing newer fits, a rebuilt agent is still better off with what it had.
    const config = (fitted ?? this.#taken)?.config;
    if (config && !(await this.#holds(config, signal))) await this.#apply(config, signal);
    if (!fitted) throw new StuckError(`it keeps its last state, since ${TOO_LARGE}`);
    this.#taken = fitted;
    this.#takenNodes = nodes;
    return fitted.shortfalls;
  }

  async #holds(config: LbaasConfig, signal: AbortSignal): Promise<boolean> {
    const applied = this.#applied;
    if (!applied || !isDeepStrictEqual(applied.config, config)) return false;
    const stamp = await this.#stamp(signal);
    if (stamp === applied.stamp) return !!stamp || this.#parts.clock.monotonic() - applied.at < BLIND_REPEAT_MS;
    if (stamp && applied.stamp) this.#parts.log.warn("Another controller has written to the gateway; stop that one");
    return false;
  }

  async #apply(config: LbaasConfig, signal: AbortSignal): Promise<void> {
    const { clock } = this.#parts;
    const sign = async ([key]: readonly Uint8Array[], expiresAtMs: number) => {
      if (key === undefined) throw new Error("there is no key to sign with");
      // The agent refuses a fractional exp, and an iat that is ahead of its clock.
      const token = new SignJWT({ [LBAAS_CLAIM]: config, exp: Math.floor(expiresAtMs / 1000) });
      const body = await token.setProtectedHeader({ alg: "HS256", typ: "JWT" }).sign(key);
      return { body, headers: { "content-type": LBAAS_MEDIA_TYPE } };
    };
    this.#applied = undefined;
    const response = await this.#send("apply", { path: LBAAS_PATH, deadlineMs: DEADLINE_MS.apply, sign }, signal);
    if (response.statusCode === 404) throw notSpoken();
    this.#refusals = response.statusCode === 200 ? 0 : this.#refusals + 1;
    const restMs = this.#refusals > 1 ? backoffDelay(REST, this.#refusals) : REST.initialMs;
    this.#restUntil = clock.monotonic() + restMs;
    if (response.statusCode !== 200) throw refusal(response);
    // The push has succeeded, even if the metrics cannot be read now.
    const stamp = await this.#stamp(signal).catch(() => undefined);
    this.#applied = { config, at: clock.monotonic(), stamp };
  }

  async #stamp(signal: AbortSignal): Promise<number | undefined> {
    return lastUpdates((await this.#look("/metrics", signal)).body).get("200");
  }

  #look(path: string, signal: AbortSignal): Promise<Response<string>> {
    return this.#send("heartbeat", { path, deadlineMs: DEADLINE_MS.look }, signal);
  }

  #send(kind: "apply" | "heartbeat", request: Request, signal: AbortSignal): Promise<Response<string>> {
    const { metrics, connection } = this.#parts;
    // 405 is how the agent answers a greeting.
    const resultOf = ({ statusCode }: Response) => ([200, 405].includes(statusCode) ? "accepted" : "failed");
    return metrics.counted(kind, () => connection.send(request, signal), resultOf);
  }
}

const notSpoken = (): Error =>
  new NotSpokenError("it speaks neither berth's protocol nor ch-k8s-lbaas's (HTTP 404); check the agent's url");

function refusal({ statusCode, body }: Response<string>): Error {
  const unexplained = statusCode === 400 ? "check that both sides have the same shared-secret and time" : "see its log";
  return new Error(`refused with HTTP ${statusCode}: ${body.trim().replace(/\s+/g, " ").slice(0, 500) || unexplained}`);
}

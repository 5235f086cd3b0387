import {
  type Answer,
  answerSchema,
  MAX_BODY_BYTES,
  REFUSALS,
  readJSON,
  TABLE_PATH,
  type Update,
} from "../../wire/messages.ts";
import { digestOf, signToken } from "../../wire/token.ts";
import { type Dialect, type DialectParts, NotSpokenError, type Shortfalls } from "./dialect.ts";
import { Session } from "./session.ts";

/** Loading the largest table takes a gateway seconds. */
const DEADLINE_MS = { full: 60_000, delta: 10_000 };

/** berth's own protocol: deltas, and the full table whenever the gateway asks for it. */
export class OwnDialect implements Dialect {
  readonly name = "berth";
  readonly restMs = 0;
  readonly #parts: DialectParts;
  readonly #cluster: string;
  readonly #session: Session;
  #acceptedNodes: readonly string[] | undefined;

  constructor(parts: DialectParts, cluster: string) {
    this.#parts = parts;
    this.#cluster = cluster;
    this.#session = new Session(parts.clock);
  }

  async greet(signal: AbortSignal): Promise<void> {
    const answer = await this.#send({ kind: "delta", base: this.#session.base ?? 0, services: [] }, signal);
    if (answer.result !== "accepted" && answer.result !== "resync") throw refusal(answer);
  }

  async push(changed: () => readonly string[], signal: AbortSignal): Promise<Shortfalls> {
    const { nodes } = this.#parts.table;
    const update = this.#update(changed);
    const answer = await this.#send(update, signal);
    if (answer.result === "resync" && update.kind === "delta" && this.#session.base === undefined) {
      return this.push(changed, signal);
    }
    if (answer.result !== "accepted") throw refusal(answer);
    this.#session.settle();
    this.#acceptedNodes = nodes;
    if (update.kind === "full") this.#parts.log.info("The gateway has taken the whole table");
    return new Map();
  }

  #update(changed: () => readonly string[]): Update {
    const { nodes, services } = this.#parts.table;
    const { base } = this.#session;
    const entries = (keys: Iterable<string>) =>
      Array.from(keys, (key) => ({ key, frontends: services.get(key) ?? [] }));
    if (base === undefined) return { kind: "full", nodes, services: entries(services.keys()) };
    const changedNodes = nodes === this.#acceptedNodes ? undefined : nodes;
    return { kind: "delta", base, nodes: changedNodes, services: entries(changed()) };
  }

  async #send(update: Update, signal: AbortSignal): Promise<Answer> {
    const isHeartbeat = update.kind === "delta" && update.nodes === undefined && update.services.length === 0;
    const answer = await this.#parts.metrics.counted(
      isHeartbeat ? "heartbeat" : update.kind,
      () => this.#post(update, signal),
      ({ result }) => (result === "accepted" || Object.hasOwn(REFUSALS, result) ? result : "failed"),
    );
    this.#session.learn(answer);
    return answer;
  }

  async #post(update: Update, signal: AbortSignal): Promise<Answer> {
    const claims = { ...this.#session.next(), cluster: this.#cluster };
    const body = Buffer.from(JSON.stringify(update));
    if (body.length > MAX_BODY_BYTES) {
      throw new Error(`the table takes ${body.length} bytes, and a gateway accepts at most ${MAX_BODY_BYTES}`);
    }
    const sign = async (keys: readonly Uint8Array[], expiresAtMs: number) => {
      const token = await signToken({ ...claims, digest: digestOf(body), exp: Math.ceil(expiresAtMs / 1000) }, keys);
      return { body, headers: { authorization: `Bearer ${token}`, "content-type": "application/json" } };
    };
    const request = { path: TABLE_PATH, deadlineMs: DEADLINE_MS[update.kind], sign };
    const response = await this.#parts.connection.send(request, signal);
    if (response.statusCode === 404) {
      throw new NotSpokenError(
        "it does not speak berth's protocol (HTTP 404); check the agent's url, and that berth-gateway runs there on a YAML file",
      );
    }
    try {
      return readJSON(answerSchema, response.body);
    } catch {
      throw new Error(`the answer (HTTP ${response.statusCode}) is not berth-gateway's; check the agent's url`);
    }
  }
}

const refusal = ({ result, message }: Answer): Error => new Error(`refused as ${result}: ${message}`.slice(0, 600));

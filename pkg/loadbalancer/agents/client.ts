import { readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import got, { type Response } from "got";
import type { GatewayConfig } from "../../config/config.ts";
import { readKeys } from "../../config/secret.ts";
import type { Clock } from "../../runtime/clock.ts";
import { withDeadline } from "../../runtime/signals.ts";
import {
  type Answer,
  answerSchema,
  MAX_BODY_BYTES,
  type Position,
  readJSON,
  TABLE_PATH,
  type Update,
} from "../../wire/messages.ts";
import { digestOf, signToken } from "../../wire/token.ts";

interface ClientConfig extends Pick<GatewayConfig, "secret" | "tokenLifetimeMs" | "caFile"> {
  readonly cluster: string;
}

/** Loading the largest table takes a gateway seconds. */
const DEADLINE_MS = { full: 60_000, delta: 10_000 };
const CONNECT_MS = 3000;

/** Signed requests to one gateway, on a kept-alive connection. Keys and CAs are read for each, so both can rotate. */
export class GatewayClient {
  readonly #url: string;
  readonly #config: ClientConfig;
  readonly #clock: Clock;
  readonly #agent = { http: new http.Agent({ keepAlive: true }), https: new https.Agent({ keepAlive: true }) };

  constructor(url: string, config: ClientConfig, clock: Clock) {
    this.#url = url;
    this.#config = config;
    this.#clock = clock;
  }

  /** Resolves to the gateway's answer, a refusal included. Rejects when there is none. */
  async send(position: Position, update: Update, signal: AbortSignal): Promise<Answer> {
    const body = Buffer.from(JSON.stringify(update));
    if (body.length > MAX_BODY_BYTES) {
      throw new Error(`the table takes ${body.length} bytes, and a gateway accepts at most ${MAX_BODY_BYTES}`);
    }
    const deadline = { clock: this.#clock, ms: DEADLINE_MS[update.kind], what: "the request" };
    const response = await withDeadline(deadline, signal, (bounded) => this.#post(position, body, bounded));
    try {
      return readJSON(answerSchema, response.body);
    } catch {
      throw new Error(`the answer (HTTP ${response.statusCode}) is not berth-gateway's; check the agent's url`);
    }
  }

  close(): void {
    this.#agent.http.destroy();
    this.#agent.https.destroy();
  }

  async #post(position: Position, body: Buffer, signal: AbortSignal): Promise<Response<string>> {
    const { cluster, secret, caFile, tokenLifetimeMs } = this.#config;
    const certificateAuthority = caFile === undefined ? undefined : await readFile(caFile, "utf8");
    const exp = Math.ceil((this.#clock.now() + tokenLifetimeMs) / 1000);
    const token = await signToken({ ...position, cluster, digest: digestOf(body), exp }, await readKeys(secret));
    return got.post(this.#url + TABLE_PATH, {
      body,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json", "user-agent": "berth-ccm" },
      https: { certificateAuthority },
      agent: this.#agent,
      signal,
      timeout: { connect: CONNECT_MS },
      retry: { limit: 0 },
      decompress: false,
      followRedirect: false,
      throwHttpErrors: false,
    });
  }
}

import http from "node:http";
import https from "node:https";
import got, { CancelError, type Response } from "got";
import { LIMITS, MIB, readFileWithin, TooLargeError } from "../../bounded/read.ts";
import type { GatewayConfig } from "../../config/config.ts";
import { readKeys } from "../../config/secret.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Fence } from "../../runtime/fence.ts";
import { withDeadline } from "../../runtime/signals.ts";

export type ConnectionConfig = Pick<GatewayConfig, "secret" | "tokenLifetimeMs" | "caFile">;

interface Signed {
  /** With one the request is a POST, and otherwise a GET. */
  readonly body?: Buffer | string;
  readonly headers: Readonly<Record<string, string>>;
}

export interface Request {
  readonly path: string;
  readonly deadlineMs: number;
  /** It is called just before sending, so that no token ages in a queue. */
  readonly sign?: ((keys: readonly Uint8Array[], expiresAtMs: number) => Promise<Signed>) | undefined;
}

const CONNECT_MS = 3000;

/** Requests to one gateway, on a kept-alive connection. Keys and CAs are read for each, so both can rotate. */
export class Connection {
  readonly #url: string;
  readonly #config: ConnectionConfig;
  readonly #clock: Clock;
  readonly #fence: Fence | undefined;
  readonly #agent = { http: new http.Agent({ keepAlive: true }), https: new https.Agent({ keepAlive: true }) };

  constructor(url: string, config: ConnectionConfig, clock: Clock, fence?: Fence) {
    this.#fence = fence;
    this.#url = url;
    this.#config = config;
    this.#clock = clock;
  }

  /** Resolves to the answer, whatever its status. Rejects when there is none. */
  send(request: Request, signal: AbortSignal): Promise<Response<string>> {
    const deadline = { clock: this.#clock, ms: request.deadlineMs, what: "the request" };
    return withDeadline(deadline, signal, (bounded) => this.#send(request, bounded));
  }

  close(): void {
    this.#agent.http.destroy();
    this.#agent.https.destroy();
  }

  async #send({ path, sign }: Request, signal: AbortSignal): Promise<Response<string>> {
    const { secret, caFile, tokenLifetimeMs } = this.#config;
    const certificateAuthority = caFile === undefined ? undefined : await readFileWithin(caFile, LIMITS.settingsFile);
    if (sign) await this.#fence?.pass(signal);
    const signed = await sign?.(await readKeys(secret), this.#clock.now() + tokenLifetimeMs);
    const answer = got(this.#url + path, {
      method: signed?.body === undefined ? "GET" : "POST",
      body: signed?.body,
      headers: { ...signed?.headers, "user-agent": "berth-ccm" },
      https: { certificateAuthority },
      agent: this.#agent,
      signal,
      timeout: { connect: CONNECT_MS },
      retry: { limit: 0 },
      decompress: false,
      followRedirect: false,
      throwHttpErrors: false,
    });
    try {
      return await answer.on("downloadProgress", ({ transferred }) => {
        if (transferred > LIMITS.gatewayAnswer * MIB) answer.cancel();
      });
    } catch (error) {
      throw error instanceof CancelError ? new TooLargeError("the gateway's answer", LIMITS.gatewayAnswer) : error;
    }
  }
}

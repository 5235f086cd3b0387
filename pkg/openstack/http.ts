import { once } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import got from "got";
import type { Clock } from "../runtime/clock.ts";
import { parseJSON } from "../runtime/json.ts";
import { DeadlineError, withDeadline } from "../runtime/signals.ts";
import { skewOf } from "../runtime/skew.ts";
import { Connections, type ProxyVariables } from "./connections.ts";
import type { TLSSettings } from "./credentials.ts";
import { BadReplyError, type ServiceName, UnreachableError } from "./errors.ts";

export interface HttpOptions {
  /** For one request, from connecting to the last byte. */
  readonly timeoutMs: number;
  readonly userAgent: string;
  /** The environment that holds `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Without it, no proxy is used. */
  readonly proxyVariables?: ProxyVariables | undefined;
}

export interface HttpRequest {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  readonly url: URL;
  /** A connection serves only requests with the same settings. */
  readonly tls: TLSSettings;
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
  readonly body?: object | undefined;
}

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Undefined unless it is JSON. */
  readonly body: unknown;
}

/** Room for tens of thousands of ports, while a runaway answer cannot exhaust memory. */
const MAX_REPLY_MIB = 32;

/** Codes that only arise before a connection exists. */
const NOT_CONNECTED: readonly unknown[] = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];

/** Leaves out the query and any user name or password. */
export const describeRequest = ({ method, url }: HttpRequest): string => `${method} ${url.origin}${url.pathname}`;

/** Sends one request once. Redirects are not followed: they would carry the token elsewhere. */
export class Http {
  /** As of each service's last answer. */
  readonly skewMs = new Map<ServiceName, number | undefined>();
  readonly #options: HttpOptions;
  readonly #clock: Clock;
  readonly #connections: Connections;

  constructor(options: HttpOptions, clock: Clock) {
    this.#options = options;
    this.#clock = clock;
    this.#connections = new Connections(options.proxyVariables ?? {});
  }

  async send(service: ServiceName, request: HttpRequest, signal: AbortSignal): Promise<Reply> {
    const deadline = { clock: this.#clock, ms: this.#options.timeoutMs, what: "the request" };
    try {
      return await withDeadline(deadline, signal, (bounded) => this.#exchange(service, request, bounded));
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof BadReplyError || !(error instanceof Error)) throw error;
      // got's error holds the request, token and password included, so it is not kept as the cause.
      const code = "code" in error ? String(error.code) : "";
      const untrusted = /CERT|SIGNATURE/.test(code);
      const hint = untrusted ? "; set ca-file to the CA that signed the cloud's certificate" : "";
      const message = `no answer from ${service} to ${describeRequest(request)}: ${error.message || code}${hint}`;
      const broken = NOT_CONNECTED.includes(code) ? "unsent" : "interrupted";
      const failure = error instanceof DeadlineError ? "timeout" : broken;
      throw new UnreachableError(message, { service, failure, untrusted });
    }
  }

  close(): void {
    this.#connections.close();
  }

  async #exchange(service: ServiceName, request: HttpRequest, signal: AbortSignal): Promise<Reply> {
    const { ca, cert, key, insecure } = request.tls;
    const stream = got.stream(request.url, {
      method: request.method,
      body: request.body && JSON.stringify(request.body),
      headers: {
        accept: "application/json",
        "content-type": request.body && "application/json",
        "user-agent": this.#options.userAgent,
        ...request.headers,
      },
      https: { certificateAuthority: ca, certificate: cert, key, rejectUnauthorized: !insecure },
      agent: this.#connections.agentFor(request.url),
      signal,
      decompress: false,
      followRedirect: false,
      throwHttpErrors: false,
    });
    // Errors reach the reads below. One that comes between or after them must not end the process.
    stream.on("error", () => {});
    // A stream without a body waits for one to be written.
    if (!request.body && request.method !== "GET") stream.end();
    await once(stream, "response");
    this.skewMs.set(service, skewOf(stream.response?.headers.date, this.#clock.now()));

    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_REPLY_MIB * 2 ** 20) {
        throw new BadReplyError(`${service}'s answer to ${describeRequest(request)} is over ${MAX_REPLY_MIB} MiB`);
      }
      chunks.push(chunk);
    }
    const { statusCode = 0, headers = {} } = stream.response ?? {};
    return { status: statusCode, headers, body: parseJSON(Buffer.concat(chunks).toString()) };
  }
}

import { once } from "node:events";
import { Agent } from "node:https";
import got, { type PlainResponse, type Request as ResponseStream } from "got";
import { Counter, Histogram } from "prom-client";
import { LineSplitter } from "../bounded/lines.ts";
import { LIMITS, MIB, readAll, TooLargeError } from "../bounded/read.ts";
import { sharedMetric } from "../observability/metrics.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { parseJSON } from "../runtime/json.ts";
import { DeadlineError, withDeadline } from "../runtime/signals.ts";
import { skewOf } from "../runtime/skew.ts";
import type { Connection, Credentials } from "./credentials.ts";
import { KubeError, NoAnswerError } from "./errors.ts";

export interface Request {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: object;
  readonly contentType?: string;
}

const CREDENTIALS_MAX_AGE_MS = 60_000;
/** Below the API server's 90 s, so that it never closes a connection just as berth reuses it. */
const SPARE_CONNECTION_MS = 30_000;

/** JSON over kept-alive HTTPS connections to the API server. It never sends a request twice. */
export class Transport {
  /** As of the last answer. */
  skewMs: number | undefined;
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #agent = new Agent({ keepAlive: true, timeout: SPARE_CONNECTION_MS });
  readonly #requests: Counter<"code" | "host" | "method">;
  readonly #durations: Histogram<"host" | "verb">;
  #credentials: { readonly value: Promise<Credentials>; readonly readAt: number } | undefined;

  constructor(connection: Connection, timeoutMs: number, { clock, metrics }: Environment) {
    this.#connection = connection;
    this.#clock = clock;
    this.#timeoutMs = timeoutMs;
    this.#requests = sharedMetric(metrics, Counter, {
      name: "rest_client_requests_total",
      help: "Requests to the Kubernetes API, by status code, host and method.",
      labelNames: ["code", "host", "method"],
    });
    this.#durations = sharedMetric(metrics, Histogram, {
      name: "rest_client_request_duration_seconds",
      help: "Time until the Kubernetes API began to answer, by host and verb.",
      labelNames: ["host", "verb"],
      buckets: [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60],
    });
  }

  json(request: Request, signal: AbortSignal): Promise<unknown> {
    return this.#within(this.#timeoutMs, request, signal, async (bounded) => {
      const body = await readJSON(await this.#open(request, bounded), request);
      if (body === undefined) throw new Error(`the answer to ${describe(request)} is not JSON`);
      return body;
    });
  }

  /** Yields one JSON value for each line of the answer. Silence for `idleMs` is a `DeadlineError`. */
  async *lines(request: Request, idleMs: number, signal: AbortSignal): AsyncGenerator<unknown> {
    const stream = await this.#within(Math.min(this.#timeoutMs, idleMs), request, signal, (bounded) =>
      this.#open(request, bounded),
    );
    try {
      const chunks: AsyncIterator<Buffer> = stream[Symbol.asyncIterator]();
      const splitter = new LineSplitter(LIMITS.watchEvent, `an event of ${describe(request)}`);
      for (;;) {
        const chunk = await this.#within(idleMs, request, signal, () => chunks.next());
        if (chunk.done) return;
        for (const line of splitter.take(chunk.value)) yield JSON.parse(line);
      }
    } finally {
      stream.destroy();
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #within<T>(
    ms: number,
    request: Request,
    signal: AbortSignal,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    try {
      return await withDeadline({ clock: this.#clock, ms, what: describe(request) }, signal, work);
    } catch (error) {
      // What silenced one connection has probably silenced the spare ones, and each would cost a deadline to find out.
      if (error instanceof DeadlineError) {
        for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
      }
      throw error;
    }
  }

  /** Resolves to the body of a successful answer, once its headers are in. */
  async #open(request: Request, signal: AbortSignal): Promise<ResponseStream> {
    const { method, path, query, body, contentType = "application/json" } = request;
    const { server } = this.#connection;
    const { authorization, tls } = await this.#currentCredentials();
    signal.throwIfAborted();
    const startedAt = this.#clock.monotonic();
    const stream = got.stream(path, {
      prefixUrl: server,
      method,
      searchParams: query,
      body: body && JSON.stringify(body),
      headers: {
        authorization,
        accept: "application/json",
        "content-type": body && contentType,
        "user-agent": "berth-ccm",
      },
      https: tls,
      agent: { https: this.#agent },
      signal,
      decompress: false,
      followRedirect: false,
      throwHttpErrors: false,
    });
    // Whoever reads the stream gets its error. One that comes before or after the reading must not end the process.
    stream.on("error", () => {});

    let status: number | undefined;
    try {
      const [response] = (await once(stream, "response")) as [PlainResponse];
      status = response.statusCode;
      this.skewMs = skewOf(response.headers.date, this.#clock.now());
    } catch (error) {
      throw new NoAnswerError(server, error);
    } finally {
      this.#requests.inc({ code: status ?? "<error>", host: server.host, method });
      this.#durations.observe({ host: server.host, verb: method }, (this.#clock.monotonic() - startedAt) / 1000);
    }
    if (status < 300) return stream;
    if (status === 401) this.#credentials = undefined;
    throw new KubeError(describe(request), status, await readJSON(stream, request));
  }

  async #currentCredentials(): Promise<Credentials> {
    const now = this.#clock.monotonic();
    if (this.#credentials === undefined || now - this.#credentials.readAt >= CREDENTIALS_MAX_AGE_MS) {
      this.#credentials = { value: this.#connection.credentials(), readAt: now };
    }
    try {
      return await this.#credentials.value;
    } catch (error) {
      this.#credentials = undefined;
      throw error;
    }
  }
}

const describe = ({ method, path }: Request): string => `${method} /${path}`;

/** Undefined when the answer is not JSON. */
async function readJSON(stream: ResponseStream, request: Request): Promise<unknown> {
  const what = `the answer to ${describe(request)}`;
  if (Number(stream.response?.headers["content-length"]) > LIMITS.kubeAnswer * MIB) {
    stream.destroy();
    throw new TooLargeError(what, LIMITS.kubeAnswer);
  }
  return parseJSON(new TextDecoder().decode(await readAll(stream, LIMITS.kubeAnswer, what)));
}

import type { IncomingMessage, RequestListener } from "node:http";
import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";
import { Refusal } from "../wire/messages.ts";

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Route {
  readonly methods: readonly string[];
  reply(request: IncomingMessage): Reply | Promise<Reply>;
}

export const READING = ["GET", "HEAD"] as const;

const LOG_INTERVAL_MS = 10_000;

/** Serves these routes, by path, and `/metrics`. */
export function router(routes: Readonly<Record<string, Route>>, { log, metrics }: Environment): RequestListener {
  const scrape = async (): Promise<Reply> => ({
    status: 200,
    body: await metrics.metrics(),
    headers: { "content-type": metrics.contentType },
  });
  const byPath = new Map<string | undefined, Route>(Object.entries(routes));
  byPath.set("/metrics", { methods: READING, reply: scrape });

  async function reply(request: IncomingMessage): Promise<Reply> {
    const route = byPath.get(request.url?.split("?")[0]);
    if (!route) return { status: 404, body: `this gateway serves ${[...byPath.keys()].join(", ")}\n` };
    if (route.methods.includes(request.method ?? "")) return route.reply(request);
    return { status: 405, body: "method not allowed\n", headers: { allow: route.methods.join(", ") } };
  }

  return (request, response) => {
    reply(request)
      .then(({ status, body, headers }) => {
        response.writeHead(status, { "content-type": "text/plain; charset=utf-8", ...headers }).end(body);
      })
      .catch((error: unknown) => {
        log.error("Cannot answer a request", { error: describeError(error) });
        response.destroy();
      });
  };
}

/** What the caller may be told of a failure. */
export const asRefusal = (error: unknown): Refusal =>
  error instanceof Refusal ? error : new Refusal("failed", "see the gateway's log");

/** Anyone who reaches the port can cause a refusal, so the returned function logs each reason only now and then. */
export function refusalLog({ log, clock }: Environment) {
  const loggedAt = new Map<string, number>();
  return (reason: string, error: unknown, request: IncomingMessage): void => {
    const now = clock.monotonic();
    if (now - (loggedAt.get(reason) ?? -Infinity) < LOG_INTERVAL_MS) return;
    loggedAt.set(reason, now);
    log.warn("Refused a request", { reason, from: request.socket.remoteAddress, error: describeError(error) });
  };
}

import type { IncomingMessage, RequestListener } from "node:http";
import { buffer } from "node:stream/consumers";
import { Counter } from "prom-client";
import { readKeys, type Secret } from "../config/secret.ts";
import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";
import {
  type Answer,
  MAX_BODY_BYTES,
  REFUSALS,
  Refusal,
  readJSON,
  TABLE_PATH,
  updateSchema,
} from "../wire/messages.ts";
import { digestOf, verifyToken } from "../wire/token.ts";
import type { Agent } from "./agent.ts";

interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

interface Route {
  readonly methods: readonly string[];
  reply(request: IncomingMessage): Reply | Promise<Reply>;
}

/** Anyone who reaches the port can cause a refusal, so each reason is logged at most this often. */
const LOG_INTERVAL_MS = 10_000;

export function routes(agent: Agent, secret: Secret, env: Environment): RequestListener {
  const reading = ["GET", "HEAD"];
  const health = (): Reply => ({ status: agent.problem === undefined ? 200 : 503, body: `${agent.problem ?? "ok"}\n` });
  const metrics = async (): Promise<Reply> => ({
    status: 200,
    body: await env.metrics.metrics(),
    headers: { "content-type": env.metrics.contentType },
  });
  const byPath = new Map<string | undefined, Route>([
    [TABLE_PATH, { methods: ["POST"], reply: tableRoute(agent, secret, env) }],
    ["/healthz", { methods: reading, reply: health }],
    ["/metrics", { methods: reading, reply: metrics }],
  ]);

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
        env.log.error("Cannot answer a request", { error: describeError(error) });
        response.destroy();
      });
  };
}

function tableRoute(agent: Agent, secret: Secret, { log, clock, metrics }: Environment): Route["reply"] {
  const loggedAt = new Map<string, number>();
  const requests = new Counter({
    name: "berth_gateway_requests_total",
    help: "Requests to change the table, by result.",
    labelNames: ["result"],
    registers: [metrics],
  });

  function answer(status: number, content: Answer): Reply {
    requests.inc({ result: content.result });
    // Node reads off an unwanted body to keep the connection, which only a body within the limit deserves.
    const ending = content.result === "oversized" && { connection: "close" };
    return { status, body: JSON.stringify(content), headers: { "content-type": "application/json", ...ending } };
  }

  function report(reason: string, error: unknown, from: string | undefined): void {
    const now = clock.monotonic();
    if (reason === "resync" || now - (loggedAt.get(reason) ?? -Infinity) < LOG_INTERVAL_MS) return;
    loggedAt.set(reason, now);
    log.warn("Refused a request", { reason, from, error: describeError(error) });
  }

  return async (request) => {
    let trusted = false;
    try {
      if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
        throw new Refusal("oversized", `a request needs a Content-Length of at most ${MAX_BODY_BYTES}`);
      }
      const token = /^Bearer (\S+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "";
      const claims = await verifyToken(token, await readKeys(secret), clock.now());
      const body = await buffer(request);
      if (digestOf(body) !== claims.digest) throw new Refusal("forged", "the body is not the one that was signed");
      trusted = true;
      await agent.accept(claims, readJSON(updateSchema, body.toString()));
      return answer(200, { result: "accepted", gateway: agent.position });
    } catch (error) {
      const { reason, message } = error instanceof Refusal ? error : new Refusal("failed", "see the gateway's log");
      report(reason, error, request.socket.remoteAddress);
      return answer(REFUSALS[reason], { result: reason, message, gateway: trusted ? agent.position : undefined });
    }
  };
}

import type { IncomingMessage, RequestListener } from "node:http";
import { buffer } from "node:stream/consumers";
import { Counter } from "prom-client";
import { readKeys, type Secret } from "../config/secret.ts";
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
import { REPORT_PATH, type Report } from "../wire/report.ts";
import { digestOf, verifyReadToken, verifyToken } from "../wire/token.ts";
import type { Agent } from "./agent.ts";
import type { IsDown } from "./health/census.ts";
import { asRefusal, READING, refusalLog, type Reply, type Route, router } from "./router.ts";

export function routes(agent: Agent, isDown: IsDown, secret: Secret, env: Environment): RequestListener {
  const health = (): Reply => ({ status: agent.problem === undefined ? 200 : 503, body: `${agent.problem ?? "ok"}\n` });
  return router(
    {
      [TABLE_PATH]: { methods: ["POST"], reply: tableRoute(agent, secret, env) },
      [REPORT_PATH]: { methods: READING, reply: reportRoute(() => agent.report(isDown), secret, env) },
      "/healthz": { methods: READING, reply: health },
    },
    env,
  );
}

const JSON_TYPE = { "content-type": "application/json" };

const tokenOf = ({ headers }: IncomingMessage): string =>
  /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";

function reportRoute(report: () => Report, secret: Secret, env: Environment): Route["reply"] {
  const log = refusalLog(env);
  return async (request) => {
    try {
      await verifyReadToken(tokenOf(request), await readKeys(secret), env.clock.now());
      return { status: 200, body: JSON.stringify(report()), headers: JSON_TYPE };
    } catch (error) {
      const { reason, message } = asRefusal(error);
      log(reason, error, request);
      return { status: REFUSALS[reason], body: JSON.stringify({ result: reason, message }), headers: JSON_TYPE };
    }
  };
}

function tableRoute(agent: Agent, secret: Secret, env: Environment): Route["reply"] {
  const { clock, metrics } = env;
  const report = refusalLog(env);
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
    return { status, body: JSON.stringify(content), headers: { ...JSON_TYPE, ...ending } };
  }

  return async (request) => {
    let trusted = false;
    try {
      if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) {
        throw new Refusal("oversized", `a request needs a Content-Length of at most ${MAX_BODY_BYTES}`);
      }
      const claims = await verifyToken(tokenOf(request), await readKeys(secret), clock.now());
      const body = await buffer(request);
      if (digestOf(body) !== claims.digest) throw new Refusal("forged", "the body is not the one that was signed");
      trusted = true;
      await agent.accept(claims, readJSON(updateSchema, body.toString()));
      return answer(200, { result: "accepted", gateway: agent.position });
    } catch (error) {
      const { reason, message } = asRefusal(error);
      if (reason !== "resync") report(reason, error, request);
      return answer(REFUSALS[reason], { result: reason, message, gateway: trusted ? agent.position : undefined });
    }
  };
}

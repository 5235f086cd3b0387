import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { Gauge } from "prom-client";
import { readKeys, type Secret } from "../../config/secret.ts";
import type { Environment } from "../../runtime/environment.ts";
import { LBAAS_MAX_BODY_BYTES, LBAAS_MEDIA_TYPE } from "../../wire/lbaas.ts";
import { Refusal } from "../../wire/messages.ts";
import { asRefusal, refusalLog, type Reply, type Route } from "../router.ts";
import type { Applier } from "./applier.ts";
import { Admission, authenticate } from "./tokens.ts";

/** Takes ch-k8s-lbaas's requests, and answers with its agent's statuses. */
export function applyRoute(applier: Applier, secret: Secret, env: Environment): Route {
  const admission = new Admission(env.clock);
  const report = refusalLog(env);
  const lastUpdate = new Gauge({
    name: "ch_k8s_lbaas_agent_last_update_timestamp_seconds",
    help: "Unix time of the last authenticated request, by the status of its answer.",
    labelNames: ["status"],
    registers: [env.metrics],
  });

  async function reply(request: IncomingMessage): Promise<Reply> {
    const unfit = checkHeaders(request);
    if (unfit) {
      report("headers", unfit.problem, request);
      return { status: unfit.status, body: "", headers: unfit.status === 413 ? { connection: "close" } : {} };
    }
    let payload: unknown;
    try {
      payload = await authenticate(await text(request), await readKeys(secret), env.clock.now());
    } catch (error) {
      report(error instanceof Refusal ? error.reason : "unreadable", error, request);
      return { status: 400, body: "" };
    }
    const answer = await apply(payload, request);
    lastUpdate.set({ status: answer.status }, Math.floor(env.clock.now() / 1000));
    return answer;
  }

  async function apply(payload: unknown, request: IncomingMessage): Promise<Reply> {
    try {
      await applier.apply(admission.admit(payload));
      return { status: 200, body: "success" };
    } catch (error) {
      const { reason, message } = asRefusal(error);
      report(reason, error, request);
      return { status: reason === "failed" ? 500 : 400, body: message };
    }
  }

  return { methods: ["POST"], reply };
}

function checkHeaders({ headers }: IncomingMessage): { status: number; problem: string } | undefined {
  const type = /^([\w.+-]+(?:\/[\w.+-]+)?)\s*(?:;|$)/.exec(headers["content-type"] ?? "")?.[1]?.toLowerCase();
  if (type !== LBAAS_MEDIA_TYPE) {
    return { status: type === undefined ? 400 : 415, problem: `the Content-Type must be ${LBAAS_MEDIA_TYPE}` };
  }
  const length = headers["content-length"];
  if (Number(length) <= LBAAS_MAX_BODY_BYTES) return undefined;
  const problem = `a request needs a Content-Length of at most ${LBAAS_MAX_BODY_BYTES}`;
  return { status: length === undefined ? 400 : 413, problem };
}

import type { Response } from "got";
import type { GatewayConfig } from "../../config/config.ts";
import { describeError } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { withDeadline } from "../../runtime/signals.ts";
import { skewOf } from "../../runtime/skew.ts";
import { LBAAS_PATH } from "../../wire/lbaas.ts";
import { answerSchema, readJSON, TABLE_PATH } from "../../wire/messages.ts";
import { REPORT_PATH, type Report, reportSchema } from "../../wire/report.ts";
import { signReadToken } from "../../wire/token.ts";
import { Connection, type ConnectionConfig, type Request } from "./connection.ts";
import { lastUpdates } from "./lbaas/updates.ts";

const DEADLINE_MS = 4000;

type Finding =
  /** It has taken the key. */
  | { readonly kind: "berth"; readonly report: Report }
  /** A berth-gateway that gives no report, so the key is untried. `problem` is what its /healthz says. */
  | { readonly kind: "older"; readonly problem: string | undefined }
  /** The key is untried, since that takes a push. The times are by the agent's clock, in milliseconds. */
  | { readonly kind: "ch-k8s-lbaas"; readonly appliedAt: number | undefined; readonly failedAt: number | undefined }
  /** Something answers that berth-ccm could not drive. The problem names the fix. */
  | { readonly kind: "refused"; readonly problem: string }
  | { readonly kind: "unanswered"; readonly problem: string };

export type Probe = Finding & {
  readonly url: string;
  /** How far its clock is ahead of this host's, to within a second. */
  readonly clockAheadMs?: number | undefined;
};

type ProbeConfig = ConnectionConfig & Pick<GatewayConfig, "agents" | "lbaasAgents">;
type Get = (path: string, sign?: Request["sign"]) => Promise<Response<string>>;

/** Asks every gateway how it stands, side by side and only with GETs. Rejects only if the signal aborts. */
export function probeGateways(config: ProbeConfig, clock: Clock, signal: AbortSignal): Promise<Probe[]> {
  return Promise.all(config.agents.map(({ url }) => probe(url, config, clock, signal)));
}

async function probe(url: string, config: ProbeConfig, clock: Clock, signal: AbortSignal): Promise<Probe> {
  const connection = new Connection(url, config, clock);
  let clockAheadMs: number | undefined;
  try {
    const finding = await withDeadline({ clock, ms: DEADLINE_MS, what: "the request" }, signal, (bounded) =>
      identify(config, async (path, sign) => {
        const response = await connection.send({ path, deadlineMs: DEADLINE_MS, sign }, bounded);
        clockAheadMs = skewOf(response.headers.date, clock.now()) ?? clockAheadMs;
        return response;
      }),
    );
    return { url, clockAheadMs, ...finding };
  } catch (error) {
    signal.throwIfAborted();
    return { url, kind: "unanswered", problem: describeError(error) };
  } finally {
    connection.close();
  }
}

/** Each protocol's path for pushes answers a GET with 405. */
async function identify({ lbaasAgents }: ProbeConfig, get: Get): Promise<Finding> {
  const answer = await get(REPORT_PATH, async (keys, expiresAtMs) => ({
    headers: { authorization: `Bearer ${await signReadToken(expiresAtMs, keys)}` },
  }));
  if (answer.statusCode !== 404) return readReport(answer);
  if ((await get(TABLE_PATH)).statusCode === 405) {
    const { ok, body } = await get("/healthz");
    return { kind: "older", problem: ok ? undefined : brief(body) };
  }
  if ((await get(LBAAS_PATH)).statusCode !== 405) return notAGateway(answer);
  if (!lbaasAgents) {
    const problem = "it speaks only ch-k8s-lbaas's protocol; run berth-gateway there on a YAML file";
    return { kind: "refused", problem };
  }
  const updates = [...lastUpdates((await get("/metrics")).body)];
  const latest = (applied: boolean) =>
    Math.max(0, ...updates.flatMap(([status, at]) => ((status === "200") === applied ? at * 1000 : []))) || undefined;
  return { kind: "ch-k8s-lbaas", appliedAt: latest(true), failedAt: latest(false) };
}

function readReport(response: Response<string>): Finding {
  try {
    if (response.ok) return { kind: "berth", report: readJSON(reportSchema, response.body) };
    const { result, message } = readJSON(answerSchema, response.body);
    return { kind: "refused", problem: brief(message ?? result) };
  } catch {
    return notAGateway(response);
  }
}

const notAGateway = ({ statusCode }: Response): Finding => ({
  kind: "refused",
  problem: `the answer (HTTP ${statusCode}) is not a gateway's; check the agent's url`,
});

const brief = (text: string): string => text.trim().slice(0, 600);

import type { Probe } from "../../loadbalancer/agents/probe.ts";
import type { Report } from "../../wire/report.ts";
import type { GatewayStatus, Note } from "./answer.ts";
import { about, joined, problem, type Section, unknown, waiting } from "./notes.ts";

/** A leader sends a heartbeat every 2 s. */
const SILENT_AFTER_MS = 15_000;

type Judged = Omit<GatewayStatus, "url"> & { readonly note?: Note | undefined };

const timeOf = (ms: number | undefined): string | undefined => (ms === undefined ? ms : new Date(ms).toJSON());

export function judgeGateways(probes: readonly Probe[], clusterID: string, now: number): Section<GatewayStatus> {
  const { rows, findings } = joined(probes.map((probe) => judgeGateway(probe, clusterID, now)));
  return { rows, findings: [...about("Gateways", "", electionNotes(rows)), ...findings] };
}

/** One that does not tell may be the master. Without a Service nobody stands for election. */
function electionNotes(rows: readonly GatewayStatus[]): Note[] {
  const masters = rows.filter(({ master }) => master).map(({ url }) => url);
  if (masters.length > 1)
    return [problem("SeveralMasters", `${masters.join(", ")} each hold the addresses; let VRRP pass between them`)];
  if (rows.some(({ master }) => master !== false) || !rows.some(({ services }) => services)) return [];
  const fix = "start keepalived, and check that it includes berth's file";
  return [problem("NoMaster", `none holds the addresses, so no traffic arrives; ${fix}`)];
}

function judgeGateway(probe: Probe, clusterID: string, now: number): Section<GatewayStatus> {
  const { note, ...row } = judged(probe, clusterID, now);
  return { rows: [{ url: probe.url, ...row }], findings: about("Gateway", probe.url, note ? [note] : []) };
}

function judged(probe: Probe, clusterID: string, now: number): Judged {
  switch (probe.kind) {
    case "unanswered":
      return { state: "Unknown", note: unknown("Unanswered", `no answer from here: ${probe.problem}`) };
    case "refused":
      return { state: "Refused", note: problem("Refused", probe.problem) };
    case "older":
      return probe.problem === undefined
        ? { protocol: "berth", state: "Reachable", note: unknown("NoReport", "it gives no report; upgrade it") }
        : { protocol: "berth", state: "Failing", note: problem("Failing", probe.problem) };
    case "ch-k8s-lbaas": {
      const { appliedAt, failedAt = 0 } = probe;
      const row = { protocol: probe.kind, lastPush: timeOf(appliedAt) };
      if (failedAt <= (appliedAt ?? 0)) return { ...row, state: appliedAt === undefined ? "Reachable" : "Serving" };
      const note = problem("Failing", "it refused its last push; see the agent's log", timeOf(failedAt));
      return { ...row, state: "Failing", note };
    }
    case "berth": {
      const { cluster, master, accepted, services } = probe.report;
      const generation = accepted && { term: accepted.term, sequence: accepted.sequence };
      const lastPush = timeOf(accepted && now - accepted.agoMs);
      const standing = standingOf(probe.report, clusterID, lastPush);
      return { ...standing, protocol: "berth", master, generation, lastPush, services: services.length, cluster };
    }
  }
}

function standingOf(report: Report, clusterID: string, lastPush: string | undefined): Judged {
  const { cluster, rules, accepted, services } = report;
  const isDriven = accepted !== undefined && accepted.agoMs < SILENT_AFTER_MS;
  // An empty table is any cluster's to take, once the last has fallen silent.
  if (cluster !== clusterID && (services.length > 0 || isDriven)) {
    const message = `it holds the table of cluster ${cluster}, not ${clusterID}; if berth-ccm has --cluster-id, pass it here`;
    return { state: "Foreign", note: problem("ForeignCluster", message) };
  }
  if (report.problem !== undefined || rules === "lost")
    return { state: "Failing", note: problem("Failing", report.problem ?? "its rules are not in force") };
  if (rules === "unknown") return { state: "Empty", note: waiting("NoTable", "berth-ccm has sent it no table yet") };
  if (isDriven) return { state: "Serving" };
  const message = "it forwards by its last table, and takes nothing from berth-ccm; see the leader's log";
  return { state: "Stale", note: problem("OutOfDate", message, lastPush) };
}

import type { Probe } from "../../loadbalancer/agents/probe.ts";
import { fail, type Outcome, pass, skipped, warn, worded } from "./check.ts";

const SEE_LOG = "see the gateway's log";

/** `clusterID` is absent if the cluster could not be asked. */
export function judgeGateway(probe: Probe, clusterID: string | undefined): Outcome[] {
  switch (probe.kind) {
    case "unanswered":
      return [
        fail(
          `no answer: ${probe.problem}`,
          "check the url, gateway.caFile, that the agent runs, and that this host may reach it",
        ),
      ];
    case "refused":
      return [worded("fail", probe.problem, SEE_LOG)];
    case "older":
      return [
        probe.problem === undefined ? pass("berth-gateway answers") : fail(`it is unwell: ${probe.problem}`, SEE_LOG),
        skipped("the secret is untried, since this berth-gateway is too old to give a report"),
      ];
    case "ch-k8s-lbaas":
      return [
        (probe.failedAt ?? 0) > (probe.appliedAt ?? 0)
          ? warn("the agent could not apply the last state that it got", SEE_LOG)
          : pass("answers in ch-k8s-lbaas's protocol"),
        skipped("the secret is untried, since in this protocol only a new table can try it"),
      ];
    case "berth": {
      const { cluster, services, problem } = probe.report;
      if (clusterID !== undefined && cluster !== clusterID && services.length > 0) {
        const fix = `if this is that cluster restored, set --cluster-id=${cluster}; otherwise stop berth-gateway and remove its table.json`;
        return [fail(`it serves the cluster ${cluster}, and would refuse this one`, fix)];
      }
      return [
        problem === undefined ? pass("answers, and takes the secret") : fail(`it is unwell: ${problem}`, SEE_LOG),
      ];
    }
  }
}

import { apiVersion } from "../../apis/resources.ts";
import type { Status } from "./answer.ts";
import type { Facts } from "./facts.ts";
import { judgeGateways } from "./gateways.ts";
import { judgePolicy, judgePool, judgeSet } from "./interfaces.ts";
import { judgeLeaders } from "./leaders.ts";
import { nodeFindings } from "./nodes.ts";
import { joined } from "./notes.ts";
import { judgeServices, sharedAddresses } from "./services.ts";

const LEVELS = ["problem", "unknown", "waiting"];

export function judge(facts: Facts): Status {
  const { now, cluster } = facts;
  const leaders = facts.leases && judgeLeaders(facts.leases);
  const gateways = facts.gateways && judgeGateways(facts.gateways, cluster.id, now);
  const services = judgeServices(facts);
  const policies = facts.policies && joined(facts.policies.map((policy) => judgePolicy(policy, now)));
  const interfaces = facts.sets && joined(facts.sets.map((set) => judgeSet(set, now)));
  const pools = facts.pools && joined(facts.pools.map(judgePool));
  // Within a level, what can be the cause of others comes first.
  const parts = [leaders, gateways, { findings: nodeFindings(facts) }, services, policies, interfaces, pools];
  const findings = [...facts.unanswered, ...parts.flatMap((part) => part?.findings ?? [])];
  return {
    apiVersion,
    kind: "Status",
    time: new Date(now).toISOString(),
    clusterID: cluster.id,
    findings: findings.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level)),
    leaders: leaders?.rows,
    services: services.rows,
    sharedAddresses: sharedAddresses(facts),
    gateways: gateways?.rows,
    policies: policies?.rows,
    interfaces: interfaces?.rows,
    pools: pools?.rows,
  };
}

import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import type { LinkStatus, NodeInterfaceSet, PortStatus } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import type { InterfaceStatus, Note, PolicyStatus, PoolStatus } from "./answer.ts";
import { about, conditionOf, deletionNotes, fromCondition, joined, problem, type Section, waiting } from "./notes.ts";

const UNSEEN = waiting("NotObserved", "berth-ccm has not acted on it as it is now");

export function judgePolicy(policy: InterfacePolicy, now: number): Section<PolicyStatus> {
  const { name } = policy.metadata;
  const { matchedNodes, readyNodes } = policy.status ?? {};
  const notes = [...deletionNotes(policy, now), ...policyNotes(policy)];
  return { rows: [{ name, matchedNodes, readyNodes }], findings: about(policy.kind, name, notes) };
}

function policyNotes(policy: InterfacePolicy): Note[] {
  if (policy.status?.observedGeneration !== policy.metadata.generation) return [UNSEEN];
  const [valid, ready] = [conditionOf(policy, "Valid"), conditionOf(policy, "Ready")];
  if (valid && valid.status !== "True") return [fromCondition("problem", valid)];
  if (ready?.status !== "False") return [];
  return [fromCondition(["Progressing", "Deleting"].includes(ready.reason ?? "") ? "waiting" : "problem", ready)];
}

export function judgeSet(set: NodeInterfaceSet, now: number): Section<InterfaceStatus> {
  const slots = new Set([...set.spec.interfaces, ...(set.status?.ports ?? [])].map(({ slot }) => slot));
  const { rows, findings } = joined([...slots].sort().map((slot) => judgeSlot(set, slot)));
  const ready = conditionOf(set, "Ready");
  const unexplained = findings.length === 0 && ready?.status === "False" ? [fromCondition("problem", ready)] : [];
  const own = about(set.kind, set.metadata.name, [...deletionNotes(set, now), ...unexplained]);
  return { rows, findings: [...own, ...findings] };
}

function judgeSlot({ metadata: { name: node }, spec, status }: NodeInterfaceSet, slot: string) {
  const entry = spec.interfaces.find((one) => one.slot === slot);
  const port = status?.ports?.find((one) => one.slot === slot);
  const portID = entry?.portID ?? port?.portID;
  const link = status?.links?.find((one) => one.slot === slot && one.portID === portID);
  const { addresses = [], mac } = entry ?? {};
  return {
    rows: [{ node, slot, port: port?.phase, link: link?.phase, linkName: link?.name, addresses, portID, mac }],
    findings: about("Interface", `${node}:${slot}`, slotNotes(port, link)),
  };
}

function slotNotes(port: PortStatus | undefined, link: LinkStatus | undefined): Note[] {
  const told = (side: string, { phase, reason, message }: PortStatus | LinkStatus) => [
    (phase === "Failed" ? problem : waiting)(reason ?? phase, message ?? `its ${side} is ${phase}`),
  ];
  if (!port) return [UNSEEN];
  if (port.phase !== "Attached") return told("port", port);
  if (!link) return [waiting("WaitingForAgent", "berth-node has not reported on the link")];
  return link.phase === "Configured" ? [] : told("link", link);
}

export function judgePool(pool: NodeNetworkConfig): Section<PoolStatus> {
  const { subnet, assignedIPCount: assigned = 0, scaler, portID } = pool.status ?? {};
  const [node, requested] = [pool.metadata.name, pool.spec.requestedIPCount];
  const row = { node, subnet: subnet?.cidr, requested, assigned, max: scaler?.maxIPs, portID };
  return { rows: [row], findings: about("Pool", node, poolNotes(pool, row)) };
}

function poolNotes(pool: NodeNetworkConfig, { requested, assigned, max = requested }: PoolStatus): Note[] {
  const [ready, exhausted] = [conditionOf(pool, "Ready"), conditionOf(pool, "SubnetExhausted")];
  if (ready?.status === "False") return [fromCondition("problem", ready)];
  if (exhausted?.status === "True") return [fromCondition("problem", exhausted)];
  if (!ready) return [UNSEEN];
  const wanted = Math.min(requested, max);
  return assigned < wanted ? [waiting("Growing", `it has ${assigned} of ${wanted} addresses`)] : [];
}

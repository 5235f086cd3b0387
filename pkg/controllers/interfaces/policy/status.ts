import type { InterfacePolicy } from "../../../apis/interface-policy.ts";
import type { Condition } from "../../../kube/objects.ts";
import { UNMANAGED_LABEL } from "../../node/state.ts";
import type { Census } from "./census.ts";
import type { Lag } from "./lag.ts";
import type { Verdict } from "./verdict.ts";

/** In characters, so that it is within the API's limit in any script. */
const LONGEST_MESSAGE = 8192;

/** A condition without its times. `alarming` asks for a Warning when it is news. */
export interface Finding {
  readonly type: "Valid" | "Ready";
  readonly status: Condition["status"];
  readonly reason: string;
  readonly message: string;
  readonly alarming?: true;
}

export function validity(verdict: Verdict): Finding {
  const type = "Valid";
  switch (verdict.kind) {
    case "valid": {
      const pool = verdict.slots.find(({ entry, resolved }) => entry.podIPs && resolved.subnet?.dhcp);
      if (!pool) return { type, status: "True", reason: "Resolved", message: "The policy fits the cloud" };
      const message = `spec.interfaces[${pool.entry.name}]: subnet ${pool.resolved.subnetID} has DHCP on, so a Node may take a pod's address for itself; turn DHCP off on that subnet`;
      return { type, status: "True", reason: "DHCPEnabled", message, alarming: true };
    }
    case "invalid": {
      const message = verdict.flaws.map((flaw) => flaw.message).join("\n");
      return { type, status: "False", reason: verdict.flaws[0].reason, message, alarming: true };
    }
    case "unknown": {
      const message = "Cannot ask the cloud about the policy's networks; berth-ccm keeps trying, and logs the cause";
      return { type, status: "Unknown", reason: "CloudUnavailable", message, alarming: true };
    }
  }
}

export function readiness(verdict: Verdict, { matched, lagging }: Census): Finding {
  const type = "Ready";
  if (verdict.kind !== "valid") {
    return { type, status: "False", reason: "NotValid", message: "Nothing changes on Nodes until the policy is Valid" };
  }
  if (matched.size === 0) return { type, status: "True", reason: "NoNodesMatch", message: "No Node is selected" };
  const worst = worstOf(lagging);
  if (!worst) return { type, status: "True", reason: "NodesReady", message: "Every selected Node has its interfaces" };
  const [node, { kind, reason, message }] = worst;
  const finding = { type, status: "False", reason, message: `Node ${node}: ${message}` } as const;
  return kind === "failed" ? { ...finding, alarming: true } : finding;
}

/** Of a policy that has been deleted and still has its finalizer. */
export function farewell({ holders, unmanagedHolders }: Census): Finding {
  const [unmanaged] = [...unmanagedHolders].sort();
  if (unmanaged !== undefined) {
    const message = `Node ${unmanaged} keeps its interfaces while it has the label ${UNMANAGED_LABEL}; remove the label to release them`;
    return { type: "Ready", status: "False", reason: "NodeUnmanaged", message, alarming: true };
  }
  const [first] = [...holders].sort();
  const message =
    first === undefined
      ? "Waiting until the cloud lists no port of the policy"
      : `Waiting for Nodes to release their interfaces; see NodeInterfaceSet ${first}`;
  return { type: "Ready", status: "False", reason: "Deleting", message };
}

/** A failure before a wait, then by name, so that the same state always reads the same. */
function worstOf(lagging: ReadonlyMap<string, Lag>): readonly [string, Lag] | undefined {
  let worst: readonly [string, Lag] | undefined;
  for (const [name, lag] of lagging) {
    if (!worst || (lag.kind === worst[1].kind ? name < worst[0] : lag.kind === "failed")) worst = [name, lag];
  }
  return worst;
}

export const shownOn = (policy: InterfacePolicy, type: Finding["type"]): Condition | undefined =>
  policy.status?.conditions?.find((condition) => condition.type === type);

/** The whole status. A condition that the findings leave out stays as it is. */
export function statusOf(policy: InterfacePolicy, findings: readonly Finding[], census: Census, now: string): object {
  const observedGeneration = policy.metadata.generation;
  const others = policy.status?.conditions?.filter(({ type }) => !findings.some((finding) => finding.type === type));
  const conditions = findings.map(({ type, status, reason, message }) => {
    const shown = shownOn(policy, type);
    const lastTransitionTime = (shown?.status === status && shown.lastTransitionTime) || now;
    return { type, status, reason, message: message.slice(0, LONGEST_MESSAGE), lastTransitionTime, observedGeneration };
  });
  return {
    observedGeneration,
    matchedNodes: census.matched.size,
    readyNodes: census.matched.size - census.lagging.size,
    conditions: [...(others ?? []), ...conditions],
  };
}

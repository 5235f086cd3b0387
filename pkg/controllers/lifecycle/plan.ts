import type { NodeLifecycleConfig } from "../../config/config.ts";
import type { Node, Taint } from "../../kube/objects.ts";
import { DISOWN, type Problem, unmatched } from "../node/problems.ts";
import { hasTaint, isInitialized, isManaged, isReady, knownProviderID } from "../node/state.ts";
import type { Evidence, Stage } from "./evidence.ts";

export const SHUTDOWN_TAINT = "node.cloudprovider.kubernetes.io/shutdown";

/** The reasons for which a Node stays although its server is gone. */
export const WITHHELD = { unconfirmed: "NodeDeletionUnconfirmed", paused: "NodeDeletionPaused" } as const;

export type Action =
  | { readonly kind: "none" }
  | { readonly kind: "taint" | "untaint"; readonly taints: readonly Taint[] }
  | { readonly kind: "warn"; readonly problem: Problem }
  | { readonly kind: "delete" };

export interface Policy extends NodeLifecycleConfig {
  /** The cap allows no deletion now. */
  readonly paused: boolean;
}

const none: Action = { kind: "none" };

/** Whether to ask the cloud about the Node. One that was never initialised may never have been this cloud's. */
export const isDown = (node: Node): boolean =>
  !isReady(node) && isManaged(node) && isInitialized(node) && node.metadata.deletionTimestamp === undefined;

export function planLifecycle(node: Node, evidence: Evidence | undefined, policy: Policy): Action {
  const taints = node.spec.taints ?? [];
  const tainted = hasTaint(node, SHUTDOWN_TAINT);
  if (tainted && isReady(node) && isManaged(node)) {
    return { kind: "untaint", taints: taints.filter(({ key }) => key !== SHUTDOWN_TAINT) };
  }
  if (!isDown(node) || !evidence) return none;
  if (evidence.kind === "found") {
    if (tainted || !evidence.instance.shutDown) return none;
    return { kind: "taint", taints: [...taints, { key: SHUTDOWN_TAINT, effect: "NoSchedule" }] };
  }
  const providerID = knownProviderID(node);
  if (evidence.kind === "missing" && providerID !== undefined) return planDeletion(providerID, evidence.stage, policy);
  return { kind: "warn", problem: unmatched(node, evidence) };
}

function planDeletion(providerID: string, stage: Stage, policy: Policy): Action {
  const warn = (reason: string, rest: string): Action => ({
    kind: "warn",
    problem: { reason, message: `The cloud has no server ${providerID}. ${rest}` },
  });
  if (!policy.deleteNodes) {
    return warn(
      "InstanceNotFound",
      "The Node stays, as nodeLifecycle.deleteNodes is false: delete it yourself if the server is gone for good.",
    );
  }
  if (stage === "suspected") {
    const seconds = policy.confirmAfterMs / 1000;
    return warn("InstanceNotFound", `If that still holds in ${seconds} s, the Node is deleted. To keep it, ${DISOWN}.`);
  }
  if (stage === "unwitnessed") {
    return warn(
      WITHHELD.unconfirmed,
      "It lists no other Node's server either, so the Node stays. Check that berth's credentials are for the cluster's project and region; if they are, delete the Node yourself.",
    );
  }
  if (policy.paused) {
    return warn(
      WITHHELD.paused,
      `The Node stays for now: berth has begun as many deletions as it may in ${policy.maxDeletions.windowMs / 1000} s. If the servers are meant to be gone, wait, delete the Node yourself or raise nodeLifecycle.maxDeletions.`,
    );
  }
  return stage === "confirmed" ? { kind: "delete" } : none;
}

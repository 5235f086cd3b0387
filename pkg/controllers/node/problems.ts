import type { Instance, Lookup } from "../../cloudprovider/instances.ts";
import type { Node } from "../../kube/objects.ts";
import { describeError } from "../../observability/logger.ts";
import { UNMANAGED_LABEL } from "./state.ts";

/** A Warning for a Node. The message names the cause and the fix. */
export interface Problem {
  readonly reason: string;
  readonly message: string;
  /** Ends the message. It may differ between attempts without making this a new problem. */
  readonly detail?: string;
}

export const DISOWN = `label the Node ${UNMANAGED_LABEL}=true`;

/** Why the cloud's answer gives the Node no server. */
export function unmatched(node: Node, lookup: Exclude<Lookup<Instance>, { kind: "found" }>): Problem {
  switch (lookup.kind) {
    case "foreign":
      return {
        reason: "ForeignInstance",
        message: `The Node is not of this cloud, so berth leaves it alone (${lookup.reason}). If that is intended, ${DISOWN}.`,
      };
    case "unclear":
      return { reason: "InstanceUnclear", message: `Cannot tell which server is the Node's: ${lookup.reason}` };
    case "missing": {
      const cause = node.spec.providerID
        ? `The cloud has no server ${node.spec.providerID}. Check that berth's credentials are for the server's project`
        : `No server is named "${node.metadata.name}". Give the server the Node's name, or set the Node's spec.providerID`;
      return { reason: "InstanceNotFound", message: `${cause}. If the machine is from elsewhere, ${DISOWN}.` };
    }
  }
}

export const lookupFailed = (error: unknown): Problem => ({
  reason: "InstanceLookupFailed",
  message: "Cannot ask the cloud about the Node's server, so the Node stays as it is and berth keeps trying",
  detail: describeError(error),
});

import { isDeepStrictEqual } from "node:util";
import type { InterfaceEntry, InterfacePolicy } from "../../../apis/interface-policy.ts";
import type { NodeInterfaceSet, SetInterface } from "../../../apis/node-interface-set.ts";
import type { Interfaces } from "../../../cloudprovider/interfaces.ts";
import type { Node } from "../../../kube/objects.ts";
import { policyOf, slotsOf } from "./wanted.ts";

/** Why a Node does not have what a policy asks for. */
export interface Lag {
  /** A failure needs a person; the rest passes by itself. */
  readonly kind: "failed" | "waiting";
  readonly reason: string;
  readonly message: string;
}

const waiting = (message: string): Lag => ({ kind: "waiting", reason: "Progressing", message });

/** Undefined if the Node is ready. Of several lags it gives the first failure, or else the first. */
export function lagOf(
  policy: InterfacePolicy,
  node: Node,
  set: NodeInterfaceSet | undefined,
  cloud: Pick<Interfaces, "canonical">,
): Lag | undefined {
  const { name } = policy.metadata;
  const wanted = new Map(policy.spec.interfaces.flatMap((entry) => slotsOf(name, entry).map((slot) => [slot, entry])));
  if (wanted.size > 0 && !node.spec.providerID) return waiting("it has no providerID yet");
  const serverOf = ({ spec }: Node | NodeInterfaceSet) => spec.providerID && cloud.canonical(spec.providerID);
  if (!set || serverOf(set) !== serverOf(node)) {
    return wanted.size > 0 ? waiting("it has no ports yet") : undefined;
  }
  const lags = [
    ...[...wanted].map(([slot, entry]) => slotLag(slot, entry, set)),
    ...set.spec.interfaces
      .filter(({ slot }) => policyOf(slot) === name && !wanted.has(slot))
      .map(({ slot }) => waiting(`${slot} is being released`)),
  ].filter((lag) => lag !== undefined);
  return lags.find(({ kind }) => kind === "failed") ?? lags[0];
}

function slotLag(slot: string, entry: InterfaceEntry, { spec, status }: NodeInterfaceSet): Lag | undefined {
  const port = status?.ports?.find((each) => each.slot === slot);
  if (port?.phase === "Failed") {
    return { kind: "failed", reason: port.reason ?? "PortFailed", message: `${slot}: ${port.message ?? "it failed"}` };
  }
  const held = spec.interfaces.find((each) => each.slot === slot);
  if (held?.state !== "Present" || port?.phase !== "Attached") {
    return waiting(port?.message ? `${slot}: ${port.message}` : `${slot} is not attached yet`);
  }
  if (held.mtu !== (entry.mtu ?? held.mtu) || held.addressing !== entry.addressing || !hasPodIPsOf(entry, held)) {
    return waiting(`${slot} has not taken the change yet`);
  }
  return linkLag(slot, held.portID, status);
}

function hasPodIPsOf({ podIPs }: InterfaceEntry, held: SetInterface): boolean {
  return isDeepStrictEqual(held.podIPs, podIPs && { ...podIPs, subnetID: held.podIPs?.subnetID });
}

/** An agent's words are untrusted, so they are quoted and never become a reason. */
function linkLag(slot: string, portID: string, status: NodeInterfaceSet["status"]): Lag | undefined {
  const link = status?.links?.find((each) => each.slot === slot && each.portID === portID);
  if (!link) return waiting(`${slot} is attached, and berth-node has not reported on it; check that it runs there`);
  if (link.phase === "Configured") return undefined;
  const message = `${slot}: berth-node reports ${link.phase}${link.message ? `: ${JSON.stringify(link.message)}` : ""}`;
  return link.phase === "Failed" ? { kind: "failed", reason: "LinkFailed", message } : waiting(message);
}

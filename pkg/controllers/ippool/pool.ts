import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import type { Scaler } from "../../apis/node-network-config.ts";

/** What a Node's set says of its pool. */
export interface Pool {
  readonly node: string;
  readonly portID: string;
  readonly subnetID: string;
  readonly scaler: Scaler;
  /** The port is on its way out, so it gets no more addresses. */
  readonly releasing: boolean;
}

export function poolOf(set: NodeInterfaceSet | undefined): Pool | undefined {
  const entry = set?.spec.interfaces.find(({ podIPs }) => podIPs);
  if (!set || !entry?.podIPs) return undefined;
  const { subnetID, ...scaler } = entry.podIPs;
  return { node: set.metadata.name, portID: entry.portID, subnetID, scaler, releasing: entry.state === "Releasing" };
}

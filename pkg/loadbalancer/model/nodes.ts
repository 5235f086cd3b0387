import type { BackendNode } from "../../cloudprovider/loadbalancer.ts";
import { canonicalAddress, type Family, familyOf } from "../../net/address.ts";

/** The Nodes that may be sent traffic, arranged once for all Services. */
export interface NodeSet {
  readonly byName: ReadonlyMap<string, BackendNode>;
  readonly addresses: readonly string[];
  readonly families: ReadonlySet<Family>;
}

export function nodeSet(nodes: readonly BackendNode[]): NodeSet {
  const addresses = nodeAddresses(nodes);
  return {
    byName: new Map(nodes.map((node) => [node.name, node])),
    addresses,
    families: new Set(addresses.map(familyOf)),
  };
}

/**
 * Each ready Node's first internal address of each family. When no Node is ready it is likelier that the control plane
 * has lost sight of them than that all are down, so then all stay.
 */
export function nodeAddresses(nodes: readonly BackendNode[]): string[] {
  const ready = nodes.filter((node) => node.ready);
  const addresses = (ready.length > 0 ? ready : nodes).flatMap(({ addresses }) => {
    const internal = addresses.flatMap(
      ({ type, address }) => (type === "InternalIP" && canonicalAddress(address)) || [],
    );
    return internal.filter(
      (address, index) => internal.findIndex((one) => familyOf(one) === familyOf(address)) === index,
    );
  });
  return [...new Set(addresses)].sort();
}

import type { Node, NodeAddress } from "../../kube/objects.ts";
import { canonicalAddress, familyOf } from "../../net/address.ts";
import type { Problem } from "./problems.ts";

/** The kubelet's `--node-ip`. */
export const PROVIDED_NODE_IP = "alpha.kubernetes.io/provided-node-ip";

export type AddressPlan =
  | { readonly kind: "keep" }
  | { readonly kind: "set"; readonly addresses: readonly NodeAddress[] }
  | { readonly kind: "invalid"; readonly problem: Problem };

/** What the Node's addresses should be, given the cloud's. Order counts: consumers take the first of a type. */
export function planAddresses(node: Node, cloud: readonly NodeAddress[]): AddressPlan {
  const current = node.status.addresses ?? [];
  const hostnames = cloud.some(isHostname) ? [] : current.filter(isHostname);
  const offered = [...cloud, ...hostnames];

  const annotation = node.metadata.annotations?.[PROVIDED_NODE_IP];
  const provided = annotation === undefined ? [] : parseNodeIPs(annotation);
  if (provided === undefined) {
    return invalid(`is "${annotation}", but must be one IP address, or an IPv4 and an IPv6 one with a comma between`);
  }
  const entriesOf = (ip: string): NodeAddress[] => offered.filter(({ address }) => canonicalAddress(address) === ip);
  const absent = provided.find((ip) => entriesOf(ip).length === 0);
  if (absent !== undefined) {
    const listed = cloud.filter((entry) => !isHostname(entry)).map(({ address }) => address);
    return invalid(`names ${absent}, which the server does not have (it has ${listed.join(", ") || "no address"})`);
  }
  if (cloud.length === 0) return { kind: "keep" };

  const chosen = provided.flatMap(entriesOf);
  const addresses = [...chosen, ...offered.filter(({ type }) => !chosen.some((entry) => entry.type === type))];
  return spell(addresses) === spell(current) ? { kind: "keep" } : { kind: "set", addresses };
}

const isHostname = ({ type }: NodeAddress): boolean => type === "Hostname";

const spell = (addresses: readonly NodeAddress[]): string =>
  JSON.stringify(addresses.map(({ type, address }) => [type, address]));

function parseNodeIPs(annotation: string): readonly string[] | undefined {
  const parts = annotation.split(",");
  const ips = parts.flatMap((part) => canonicalAddress(part.trim()) ?? []);
  return new Set(ips.map(familyOf)).size === parts.length ? ips : undefined;
}

const invalid = (fault: string): AddressPlan => ({
  kind: "invalid",
  problem: {
    reason: "InvalidNodeIP",
    message: `The annotation ${PROVIDED_NODE_IP} ${fault}. Correct the kubelet's --node-ip.`,
  },
});

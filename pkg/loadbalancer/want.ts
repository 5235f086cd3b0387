import { FLOATING_NETWORK, INTERNAL } from "../cloudprovider/annotations.ts";
import type { IPFamily } from "../cloudprovider/l3ports.ts";
import type { LoadBalancedService, Notice } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import type { Kind } from "./addresses/address.ts";
import type { AddressState } from "./addresses/pool.ts";
import { listenerOf, type Want } from "./mapper.ts";
import type { Terms } from "./terms.ts";

export type Policy = Pick<GatewayConfig, "sharing" | "floatingIPs" | "floatingNetworkID">;

export function wantOf(service: LoadBalancedService, family: IPFamily, terms: Terms, { sharing }: Policy): Want {
  const { key, namespace, ports } = service;
  const { group } = terms;
  const alone = group === undefined ? sharing === "none" : group.toLowerCase() === "none";
  // A group reaches no further than the operator lets Services share, so a name lets nobody into another namespace.
  const scope = JSON.stringify(alone ? [family, key] : [family, sharing === "cluster" ? "" : namespace, group]);
  return { key, family, scope, terms, listeners: ports.map(listenerOf) };
}

/** The kind of address that these terms would be given today. */
export function kindOf(family: IPFamily, { internal, network, requested }: Terms, policy: Policy): Kind {
  const floating = family === "IPv4" && policy.floatingIPs && !internal;
  return { family, floating, network: floating ? (network ?? policy.floatingNetworkID) : undefined, requested };
}

export function suits(address: AddressState, wanted: Kind): boolean {
  const { kind } = address;
  if (kind.family !== wanted.family) return false;
  if (wanted.requested) return kind.floating === wanted.floating && answersTo(address, wanted.requested);
  return kind.floating === wanted.floating && kind.network === wanted.network && !address.reserved;
}

export const answersTo = ({ known, kind }: AddressState, ip: string): boolean => (known ?? kind.requested) === ip;

/** Terms that the address does not meet. That comes of a takeover or a change by hand, and neither moves a Service. */
export function unmetTerms({ kind, known }: AddressState, { internal, network, requested }: Terms): Notice[] {
  const unmet = [
    internal && kind.floating && `annotation ${INTERNAL}`,
    network && !internal && !requested && kind.network !== network && `annotation ${FLOATING_NETWORK}`,
    requested && known !== requested && "spec.loadBalancerIP",
  ];
  return unmet.flatMap((field) => {
    const fix = kind.floating || requested ? "remove it and set it again to move" : "floating IPs are turned off";
    return field
      ? { reason: "AddressMismatch", message: `${known} is kept although ${field} asks otherwise; ${fix}` }
      : [];
  });
}

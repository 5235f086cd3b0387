import type { LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import { canonicalCIDR, type Family, familyOf } from "../../../../net/address.ts";
import { disjointRanges } from "../../../../net/ranges.ts";
import type { SecurityGroup, SecurityGroupRule } from "../../../../openstack/neutron.ts";

/** An ingress rule for one port. */
export interface Opening {
  readonly protocol: string;
  readonly port: number;
  readonly cidr: string;
}

const EVERYONE: Readonly<Record<Family, string>> = { IPv4: "0.0.0.0/0", IPv6: "::/0" };
const PROTOCOL_NAMES: Readonly<Record<string, string>> = { 6: "tcp", 17: "udp", 132: "sctp" };

const keyOf = ({ protocol, port, cidr }: Opening): string => `${protocol} ${port} ${canonicalCIDR(cidr)}`;

/** `balancers`: the ranges that a load balancer's own connections come from. */
export function openingsFor(
  service: LoadBalancedService,
  balancers: readonly string[],
  preservesClientIP: boolean,
): Opening[] {
  const families = [...new Set(balancers.map(familyOf))];
  const clients = families.flatMap((family) => disjointRanges(service.sourceRanges ?? [EVERYONE[family]], family));
  const open = (protocol: string, port: number | undefined, cidrs: readonly string[]): Opening[] =>
    port ? cidrs.map((cidr) => ({ protocol: protocol.toLowerCase(), port, cidr })) : [];
  return [
    ...service.ports.flatMap(({ protocol, nodePort }) =>
      open(protocol, nodePort, preservesClientIP ? clients : balancers),
    ),
    ...open("tcp", service.healthCheckNodePort, balancers),
  ];
}

/** Undefined for a rule of any other shape. Neutron takes a protocol's number for its name, and no prefix for `/0`. */
export function openingOf(rule: SecurityGroupRule): Opening | undefined {
  const { direction, protocol, port_range_min: port, port_range_max, remote_group_id, remote_ip_prefix } = rule;
  if (direction !== "ingress" || protocol === null || port === null || port !== port_range_max || remote_group_id) {
    return undefined;
  }
  const cidr = remote_ip_prefix ?? EVERYONE[rule.ethertype === "IPv6" ? "IPv6" : "IPv4"];
  return { protocol: PROTOCOL_NAMES[protocol] ?? protocol, port, cidr };
}

export function compareRules(rules: readonly SecurityGroupRule[], wanted: readonly Opening[]) {
  const missing = new Map(wanted.map((opening) => [keyOf(opening), opening]));
  const surplus = rules.filter((rule) => {
    const opening = openingOf(rule);
    return !(opening && missing.delete(keyOf(opening)));
  });
  return { missing: [...missing.values()], surplus };
}

/** What the in-tree provider put in the Nodes' own groups: one port each, from this group, with no description. */
export function inTreeRules(groups: readonly SecurityGroup[], groupID: string): SecurityGroupRule[] {
  return groups
    .flatMap(({ id, security_group_rules }) => (id === groupID ? [] : security_group_rules))
    .filter((rule) => rule.remote_group_id === groupID && rule.description === "")
    .filter((rule) => openingOf({ ...rule, remote_group_id: null }) !== undefined);
}

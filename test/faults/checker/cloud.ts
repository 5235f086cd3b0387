import { type Cloud, COLLECTIONS, type Collection, type Resource } from "./state.ts";

export const byID = (resources: readonly Resource[], id: unknown): Resource | undefined =>
  resources.find((resource) => resource.id === id);

export const everything = (cloud: Cloud): [Collection, Resource][] =>
  COLLECTIONS.flatMap((collection) => cloud[collection].map((each): [Collection, Resource] => [collection, each]));

export function label(collection: Collection, { id, name, floating_ip_address }: Resource): string {
  const known = floating_ip_address ?? name;
  return `${collection.slice(0, -1).replaceAll("_", " ")} ${id}${known ? ` (${known})` : ""}`;
}

export const addressesOn = (port: Resource): string[] => (port.fixed_ips ?? []).map(({ ip_address }) => ip_address);

export const pairsOn = (port: Resource | undefined): string[] =>
  (port?.allowed_address_pairs ?? []).map(({ ip_address }) => ip_address);

/** Its deletion has been accepted. That is the moment that counts: the rest is the cloud's own doing. */
export const isDoomed = (resource: Resource): boolean =>
  ["PENDING_DELETE", "DELETED"].includes(resource.provisioning_status ?? "") ||
  ["DELETED", "SOFT_DELETED"].includes(resource.status ?? "") ||
  resource["OS-EXT-STS:task_state"] === "deleting";

export function stands(resources: readonly Resource[], id: unknown): boolean {
  const found = byID(resources, id);
  return found !== undefined && !isDoomed(found);
}

export const balancerOn = (cloud: Cloud, port: Resource | undefined): Resource | undefined =>
  port && cloud.loadbalancers.find(({ vip_port_id }) => vip_port_id === port.id);

export const listenersOf = (cloud: Cloud, balancer: Resource | undefined): Resource[] =>
  cloud.listeners.filter(({ loadbalancers }) => balancer && loadbalancers?.[0]?.id === balancer.id);

/** As a Service would name it: HTTP and TLS run over TCP. */
export const listenerPort = ({ protocol = "", protocol_port }: Resource): string =>
  `${["UDP", "SCTP"].includes(protocol) ? protocol : "TCP"}/${protocol_port}`;

/** Where packets for an address go in the cloud. */
export interface Path {
  readonly floatingIP: Resource | undefined;
  readonly port: Resource | undefined;
  readonly balancer: Resource | undefined;
  /** The address behind a floating IP, which a detached one lacks. Otherwise the address itself. */
  readonly target: string | undefined;
}

export function pathOf(cloud: Cloud, address: string): Path {
  const floatingIP = cloud.floatingips.find(({ floating_ip_address }) => floating_ip_address === address);
  const port = floatingIP
    ? byID(cloud.ports, floatingIP.port_id)
    : cloud.ports.find((each) => addressesOn(each).includes(address));
  const balancer = balancerOn(cloud, port);
  if (balancer && isDoomed(balancer)) return { floatingIP, port: undefined, balancer: undefined, target: undefined };
  return { floatingIP, port, balancer, target: floatingIP ? (floatingIP.fixed_ip_address ?? undefined) : address };
}

/** The ID of what a resource is a part of. */
export function parentOf(cloud: Cloud, collection: Collection, resource: Resource): string | undefined {
  switch (collection) {
    case "listeners":
      return resource.loadbalancers?.[0]?.id;
    case "pools":
      return cloud.listeners.find((it) => it.default_pool_id === resource.id)?.id ?? resource.loadbalancers?.[0]?.id;
    case "members":
      return cloud.pools.find(({ members = [] }) => byID(members, resource.id))?.id;
    case "healthmonitors":
      return resource.pools?.[0]?.id;
    case "security_group_rules":
      return resource.security_group_id;
    case "ports":
      return /^(?:octavia-lb|ovn-lb-vip)-(.+)/.exec(resource.name ?? "")?.[1];
    default:
      return undefined;
  }
}

/** An item of a list that several parties edit. */
export interface Entry {
  readonly list: "route" | "address pair" | "security group" | "fixed IP";
  /** A CIDR, an address or a group's ID. */
  readonly subject: string;
  readonly text: string;
}

export const SHARED_LISTS = ["routes", "allowed_address_pairs", "security_groups", "fixed_ips"];

export function entriesOf(resource: Resource): Entry[] {
  const entry = (list: Entry["list"], subject: string, rest = ""): Entry => ({
    list,
    subject,
    text: `${list} ${subject}${rest} on ${resource.id}`,
  });
  return [
    ...(resource.routes ?? []).map(({ destination, nexthop }) => entry("route", destination, ` via ${nexthop}`)),
    ...pairsOn(resource).map((address) => entry("address pair", address)),
    ...(resource.security_groups ?? []).map((id) => entry("security group", id)),
    ...addressesOn(resource).map((address) => entry("fixed IP", address)),
  ];
}

export function entriesOnlyIn(one: Resource, other: Resource): Entry[] {
  const others = new Set(entriesOf(other).map(({ text }) => text));
  return entriesOf(one).filter(({ text }) => !others.has(text));
}

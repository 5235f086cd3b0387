import type { BackendNode, LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../cloudprovider/provider.ts";
import type { Listener } from "../../../openstack/octavia-shapes.ts";
import { markIn, ownerMark } from "../marks.ts";
import type { Balancer } from "./balancers.ts";
import type { Tenancy } from "./floating/request.ts";
import { isServiceName, legacyName, loadBalancerName } from "./model/names.ts";
import type { Branch, Tree } from "./trees.ts";

/** A load balancer that a Service uses, or has asked to use. */
export interface Home {
  readonly balancer: Balancer;
  /** `owner`: it was made for this Service. */
  readonly role: "owner" | "guest";
  /** It is this cluster's, to mark and in the end to delete. Otherwise it is borrowed. */
  readonly owned: boolean;
  /** Whether a tag stands for the Service there. After a change of `--cluster-name` several do. */
  readonly isAlias: (tag: string) => boolean;
}

export const markOf = (cluster: Cluster): string => ownerMark(cluster, "octavia");

/** Where Octavia has no tags, the mark is in the description. */
export function markedBy({ tags, description }: Balancer | Listener, cluster: Cluster): "us" | "others" | "nobody" {
  const marks = [...tags, description].flatMap((text) => markIn(text) ?? []);
  if (marks.length === 0) return "nobody";
  return marks.every((mark) => mark === markOf(cluster)) ? "us" : "others";
}

/** Whether a name or tag is that of a Service of this namespace and name, under whichever cluster name. */
export const standsFor = (text: string, service: LoadBalancedService, cluster: Cluster): boolean =>
  standingFor(service, cluster)(text);

export const isNamedFor = (balancer: Balancer, service: LoadBalancedService, cluster: Cluster): boolean =>
  namedFor(service, cluster)(balancer);

/** `standsFor`, for asking of many texts. */
export function standingFor(service: LoadBalancedService, cluster: Cluster): (text: string) => boolean {
  const [end, name] = [`_${service.namespace}_${service.name}`, loadBalancerName(service, cluster)];
  return (text) => (text.endsWith(end) || text === name) && isServiceName(text);
}

/** `isNamedFor`, for asking of many load balancers. */
export function namedFor(service: LoadBalancedService, cluster: Cluster): (balancer: Balancer) => boolean {
  const [isAlias, legacy] = [standingFor(service, cluster), legacyName(service)];
  return ({ name }) => isAlias(name) || name === legacy;
}

/** The tags of the Services that use it. */
export const tenantsOf = ({ tags }: Balancer | Listener): string[] => tags.filter(isServiceName);

export const otherTenants = ({ balancer, isAlias }: Home): string[] =>
  tenantsOf(balancer).filter((tag) => !isAlias(tag));

/** Whether a Service may still need what it has in Octavia. One without a record may be a predecessor's. */
export const mayUseOctavia = ({ backend = "octavia", movingFrom }: LoadBalancedService): boolean =>
  backend === "octavia" || movingFrom === "octavia";

/** Listeners were not tagged before OCCM 1.23, when no load balancer was shared. */
export function isOwnListener(listener: Listener, { role, isAlias }: Home, cluster: Cluster): boolean {
  if (markedBy(listener, cluster) === "others") return false;
  return listener.tags.some(isAlias) || (role === "owner" && listener.tags.every((tag) => !tag));
}

/** Whether a listener sends traffic to this very cluster's Nodes, on the Service's own ports if it still has any. */
export function leadsTo({ members }: Branch, service: LoadBalancedService, nodes: readonly BackendNode[]): boolean {
  const ports = service.ports.flatMap(({ nodePort }) => nodePort ?? []);
  const names = new Map(nodes.flatMap(({ name, addresses }) => addresses.map(({ address }) => [address, name])));
  return members.some(({ name, address, protocol_port }) => {
    const node = names.get(address);
    const onItsPort = ports.includes(protocol_port) || (service.leaving && ports.length === 0);
    return node !== undefined && name.includes(node) && onItsPort;
  });
}

/** The pools that were made for the Service and have lost their listener. Only their names tell. */
export function strayPools({ loosePools }: Tree, service: LoadBalancedService, { isAlias }: Home): Tree["loosePools"] {
  const inTree = `pool_${legacyName(service)}_`;
  return loosePools.filter(({ name }) => {
    const rest = /^pool_\d+_(.*)$/s.exec(name)?.[1];
    return rest === undefined ? name.startsWith(inTree) : isAlias(rest) || rest === legacyName(service);
  });
}

export const floatingRole = (service: LoadBalancedService, { balancer, role }: Home): Tenancy["role"] =>
  balancer.name === legacyName(service) ? "in-tree" : role;

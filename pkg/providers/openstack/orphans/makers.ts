/** Who made a resource and for which Services, by its marks alone. What is kept, borrowed or another cluster's has no maker. */
import type { Cluster } from "../../../cloudprovider/provider.ts";
import type { FloatingIP, Port, SecurityGroup } from "../../../openstack/neutron.ts";
import type { Listener } from "../../../openstack/octavia-shapes.ts";
import { GatewayMarks } from "../l3/marks.ts";
import { markIn } from "../marks.ts";
import type { Balancer } from "../octavia/balancers.ts";
import { BY_OCCM, markedAs } from "../octavia/floating/ownership.ts";
import { parseServiceName } from "../octavia/model/names.ts";
import { isMarked } from "../octavia/security-groups/ownership.ts";
import { markedBy, tenantsOf } from "../octavia/tenancy.ts";

/** The in-tree provider's security groups cannot be told from OCCM's. */
export type Maker = "berth" | "OCCM" | "in-tree" | "ch-k8s-lbaas";

export interface Origin {
  readonly maker: Maker;
  /** As `namespace/name`. The gateways' marks name none. */
  readonly services: readonly string[];
}

const IN_TREE_NAME = /^a[\da-f]{31}$/;
const IN_TREE_DESCRIPTION = /^Kubernetes external service \S+(?: from cluster (.*))?$/s;
const GROUP_DESCRIPTION = /^Security Group for \S+ Service LoadBalancer in cluster (.*)$/s;

function servicesIn(tags: readonly string[]): string[] {
  const named = tags.flatMap((tag) => parseServiceName(tag) ?? []);
  return [...new Set(named.map(({ namespace, name }) => `${namespace}/${name}`))];
}

const serviceIn = (description: string): string[] => / ([a-z\d-]+\/[a-z\d-]+) /.exec(description)?.slice(1) ?? [];

const namesCluster = (cluster: Cluster, tag: string): boolean => parseServiceName(tag)?.cluster === cluster.name;

export function balancerOrigin(cluster: Cluster, balancer: Balancer): Origin | undefined {
  const { name, description } = balancer;
  const tagged = servicesIn([name, ...tenantsOf(balancer)]);
  const services = tagged.length > 0 ? tagged : serviceIn(description);
  const marker = markedBy(balancer, cluster);
  if (marker !== "nobody") return marker === "us" ? { maker: "berth", services } : undefined;
  if (namesCluster(cluster, name)) return { maker: "OCCM", services };
  const [described, named = cluster.name] = IN_TREE_DESCRIPTION.exec(description) ?? [];
  return IN_TREE_NAME.test(name) && described && named === cluster.name ? { maker: "in-tree", services } : undefined;
}

export function listenerOrigin(cluster: Cluster, listener: Listener, balancer: Balancer): Origin | undefined {
  const tags = tenantsOf(listener);
  const marker = markedBy(listener, cluster);
  if (marker === "others" || tags.length === 0) return undefined;
  if (marker === "us") return { maker: "berth", services: servicesIn(tags) };
  const isOCCMs = markedBy(balancer, cluster) !== "others" && tags.every((tag) => namesCluster(cluster, tag));
  return isOCCMs ? { maker: "OCCM", services: servicesIn(tags) } : undefined;
}

export function gatewayOrigin(cluster: Cluster, resource: Port | FloatingIP): Origin | undefined {
  const ownership = new GatewayMarks(cluster, false).ownership(resource);
  if (ownership === "owned") return { maker: "berth", services: [] };
  return ownership === "inherited" ? { maker: "ch-k8s-lbaas", services: [] } : undefined;
}

export const isKept = (cluster: Cluster, floatingIP: FloatingIP): boolean =>
  new GatewayMarks(cluster, false).ownership(floatingIP) === "kept";

/** The in-tree provider described none, and deleted whatever was on its load balancer. */
export function floatingOrigin(cluster: Cluster, floatingIP: FloatingIP, holder?: Origin): Origin | undefined {
  const { description } = floatingIP;
  const services = serviceIn(description);
  if (markedAs(cluster, floatingIP) === "owned") return { maker: "berth", services };
  if (!markIn(description) && BY_OCCM.exec(description)?.[3] === cluster.name) return { maker: "OCCM", services };
  return gatewayOrigin(cluster, floatingIP) ?? (description === "" && holder?.maker === "in-tree" ? holder : undefined);
}

export function groupOrigin(cluster: Cluster, group: SecurityGroup): Origin | undefined {
  const services = serviceIn(group.description);
  if (isMarked(cluster, group)) return { maker: "berth", services };
  const isOCCMs = group.name.startsWith("lb-sg-") && GROUP_DESCRIPTION.exec(group.description)?.[1] === cluster.name;
  return isOCCMs && !markIn(group.description) ? { maker: "OCCM", services } : undefined;
}

/** Whether a load balancer carries anything that the Services in its origin cannot account for. */
export function isShared(cluster: Cluster, balancer: Balancer, listeners: readonly Listener[]): boolean {
  const tenants = tenantsOf(balancer);
  const owner = parseServiceName(balancer.name) ? balancer.name : tenants[0];
  if (tenants.some((tag) => tag !== owner && !namesCluster(cluster, tag))) return true;
  // A guest whose listeners lack the mark may be served by OCCM, in another cluster of the same name.
  const known = markedBy(balancer, cluster) === "us" ? [owner] : [owner, ...tenants];
  return listeners.some((listener) => {
    const marker = markedBy(listener, cluster);
    const tags = listener.tags.filter(Boolean);
    return marker === "others" || (marker === "nobody" && tags.length > 0 && !tags.some((tag) => known.includes(tag)));
  });
}

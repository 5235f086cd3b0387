import type { LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";

// OCCM finds its resources by these exact texts after a move back, and Magnum when it deletes a cluster.

type Named = Pick<LoadBalancedService, "namespace" | "name">;
type ClusterName = Pick<Cluster, "name">;

const PREFIX = "kube_service_";

/** At most the 255 bytes that Octavia stores, and no half character. */
function cut(text: string): string {
  // A UTF-16 unit takes at most three bytes.
  if (text.length <= 255 / 3) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(255)).read);
}

/** The load balancer's name, and the Service's tag on it and on its listeners. */
export const loadBalancerName = (service: Named, cluster: ClusterName): string =>
  cut(`${PREFIX}${cluster.name}_${service.namespace}_${service.name}`);

/** What the in-tree provider and OCCM before 1.14 called it. It holds the UID, so it proves ownership. */
export const legacyName = ({ uid }: Pick<LoadBalancedService, "uid">): string =>
  `a${uid.replaceAll("-", "")}`.slice(0, 32);

/** Whether a load balancer's name or a tag stands for some Service, of any cluster. */
export const isServiceName = (text: string): boolean => text.startsWith(PREFIX);

/** Whether a tag says whose a resource is, so that no annotation may set it. */
export const isOwnershipTag = (tag: string): boolean =>
  isServiceName(tag.toLowerCase()) || tag.toLowerCase().includes("berth-ccm.dev/");

/** The parts of such a name. Only the cluster's may hold an underscore. */
export function parseServiceName(text: string): (Named & { readonly cluster: string }) | undefined {
  const [, cluster, namespace, name] = /^kube_service_(.*)_([^_]+)_([^_]+)$/s.exec(text) ?? [];
  return cluster === undefined || !namespace || !name ? undefined : { cluster, namespace, name };
}

export const loadBalancerDescription = (service: Named, cluster: ClusterName): string =>
  cut(`Kubernetes external service ${service.namespace}/${service.name} from cluster ${cluster.name}`);

/** `index` is the port's position in the Service. Names differ between versions, so nothing is ever found by them. */
export const childName = (kind: "listener" | "pool" | "monitor", index: number, loadBalancer: string): string =>
  cut(`${kind}_${index}_${loadBalancer}`);

/** A member's name where members are made one call at a time. Otherwise it is the Node's. */
export const serialMemberName = (node: string, address: string, port: number): string =>
  cut(`member_${node}_${address}_${port}`);

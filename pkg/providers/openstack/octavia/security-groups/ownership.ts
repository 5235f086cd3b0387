import type { LoadBalancedService } from "../../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";
import type { SecurityGroup } from "../../../../openstack/neutron.ts";
import { markIn, ownerMark } from "../../marks.ts";
import { markedDescription } from "../marked-description.ts";

export const groupName = ({ uid, namespace, name }: LoadBalancedService): string => `lb-sg-${uid}-${namespace}-${name}`;

export const groupDescription = (cluster: Cluster, { key }: LoadBalancedService): string =>
  markedDescription(
    `Security Group for ${key} Service LoadBalancer`,
    ownerMark(cluster, "octavia"),
    `in cluster ${cluster.name}`,
  );

export const isMarked = (cluster: Cluster, { description }: SecurityGroup): boolean =>
  markIn(description) === ownerMark(cluster, "octavia");

/**
 * The name holds the Service's UID, so it proves that an unmarked group is a predecessor's. A create whose reply was
 * lost can leave several; the one with the most rules is the one in use, and comes first.
 */
export function groupsOf(cluster: Cluster, service: LoadBalancedService, groups: readonly SecurityGroup[]) {
  const name = groupName(service);
  const named = groups.filter((group) => group.name === name);
  const foreign = named.filter((group) => markIn(group.description) !== undefined && !isMarked(cluster, group));
  const ingress = (group: SecurityGroup): number =>
    group.security_group_rules.filter(({ direction }) => direction === "ingress").length;
  const own = named
    .filter((group) => !foreign.includes(group))
    .sort((a, b) => ingress(b) - ingress(a) || a.id.localeCompare(b.id));
  return { own, foreign };
}

/** This cluster's groups whose Service is gone. One that was restored under a new UID needs its old group until it has a new one. */
export function leftovers(
  cluster: Cluster,
  services: readonly LoadBalancedService[],
  groups: readonly SecurityGroup[],
): SecurityGroup[] {
  const existing = new Set(groups.map(({ name }) => name));
  const wanted = new Set(services.map(groupName));
  const waiting = services.filter((service) => !existing.has(groupName(service)));
  return groups
    .filter((group) => isMarked(cluster, group) && !wanted.has(group.name))
    .filter((group) => !waiting.some(({ namespace, name }) => group.name.endsWith(`-${namespace}-${name}`)));
}

import type { Notice } from "../../../cloudprovider/loadbalancer.ts";
import { annotations } from "./model/annotations.ts";
import { parseServiceName } from "./model/names.ts";
import type { Request } from "./model/types.ts";
import { conflictsIn, type Goal, socketOf } from "./plan.ts";
import { otherTenants, tenantsOf } from "./tenancy.ts";
import type { Tree } from "./trees.ts";

/** The Services that those tags stand for, as in `shop/web, shop/api`. */
export const describeTenants = (tags: readonly string[]): string =>
  tags
    .map((tag) => {
      const service = parseServiceName(tag);
      return service ? `${service.namespace}/${service.name}` : tag;
    })
    .join(", ");

/** Why the Service cannot be on this load balancer beside what else is there. */
export function sharingProblems({ settings, features }: Request, goal: Goal, tree: Tree): Notice[] {
  const { balancer, role, isAlias } = goal.home;
  const others = otherTenants(goal.home);
  const problems: Notice[] = [];
  const refuse = (message: string) => problems.push({ reason: "LoadBalancerNotShareable", message });
  const leave = `remove the annotation ${annotations.loadBalancerID.name}`;
  const joining = role === "guest" && !balancer.tags.some(isAlias);

  if (role === "guest" && !features.tags) refuse(`${features.described} has no tags, which sharing needs; ${leave}`);
  if (settings.internal && (role === "guest" || others.length > 0)) {
    refuse(`an internal Service cannot share the load balancer ${balancer.id}; make it public, or give it its own`);
  }
  if (joining && others.length >= settings.maxShared) {
    const full = `the load balancer ${balancer.id} already serves ${describeTenants(others)}`;
    refuse(`${full}; raise max-shared-lb in cloud.conf above ${settings.maxShared}, or ${leave}`);
  }
  for (const listener of conflictsIn(tree, goal)) {
    const holder = describeTenants(tenantsOf(listener)) || `the listener ${listener.id}`;
    const message = `${socketOf(listener)} of the load balancer ${balancer.id} is held by ${holder}; choose another port`;
    problems.push({ reason: "LoadBalancerPortConflict", message });
  }
  return problems;
}

import type { Route, RouteChange } from "../../cloudprovider/routes.ts";
import type { Node } from "../../kube/objects.ts";
import { canonicalAddress, canonicalCIDR, familyOf } from "../../net/address.ts";
import { isInside } from "../../net/ranges.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { isInitialized, isManaged } from "../node/state.ts";

/** How things stand with one pod CIDR. */
export type Need =
  /** Routed once the change has gone through. */
  | { readonly kind: "add" | "keep"; readonly routes: readonly Route[] }
  /** It has routes that berth does not touch, and that may or may not lead to the Node. */
  | { readonly kind: "spare"; readonly routes: readonly Route[]; readonly leadsToNode: boolean }
  /** Without a problem, it is ordinary waiting. */
  | { readonly kind: "unrouted"; readonly problem?: string };

export interface RoutePlan {
  readonly change: RouteChange;
  /** The Nodes whose network berth answers for. One without needs has routes but no pod CIDR. */
  readonly nodes: readonly { readonly node: Node; readonly needs: readonly Need[] }[];
}

function podCIDRsOf({ spec }: Node): string[] {
  return (spec.podCIDRs ?? []).flatMap((cidr) => canonicalCIDR(cidr) ?? []);
}

function addressesOf({ status }: Node, only?: "InternalIP"): string[] {
  return (status.addresses ?? []).flatMap(({ type, address }) =>
    type === (only ?? type) ? (canonicalAddress(address) ?? []) : [],
  );
}

/** All of a Node that the plan depends on. Heartbeats are not among it. */
export const inputsOf = (node: Node): string =>
  JSON.stringify([node.metadata.uid, node.status.addresses, podCIDRsOf(node), isManaged(node), isInitialized(node)]);

const seniority = ({ metadata }: Node): string => `${metadata.creationTimestamp} ${metadata.name}`;

/** Routes bear no owner's mark, so the cluster's are those wholly inside a cluster CIDR. */
export function planRoutes(all: readonly Node[], routes: readonly Route[], clusterCIDRs: readonly string[]): RoutePlan {
  const unmanaged = all.filter((node) => !isManaged(node));
  const theirs = new Set(unmanaged.flatMap((node) => [...podCIDRsOf(node), ...addressesOf(node)]));
  const byDestination = groupBy(routes, ({ destination }) => destination);
  const needsOf = (node: Node): Need[] =>
    podCIDRsOf(node).map((cidr) => needOf(node, cidr, byDestination.get(cidr) ?? [], clusterCIDRs));
  const nodes = all
    .filter(isManaged)
    .sort((a, b) => (seniority(a) < seniority(b) ? -1 : 1))
    .map((node) => ({ node, needs: needsOf(node) }));

  const needs = nodes.flatMap((each) => each.needs);
  const those = (kind: "add" | "keep" | "spare"): Route[] =>
    needs.flatMap((need) => (need.kind === kind ? need.routes : []));
  const staying = new Set([...those("keep"), ...those("spare")]);
  const remove = routes.filter(
    (route) =>
      !staying.has(route) &&
      isInside(route.destination, clusterCIDRs) &&
      !theirs.has(route.destination) &&
      !theirs.has(route.nextHop),
  );
  const vacated = new Set(remove.map(({ destination }) => destination));
  const formerHops = new Set(remove.map(({ nextHop }) => nextHop));
  // On a full router, a Node whose address has changed must not lose its place to one that is waiting.
  const isMove = (route: Route): number => Number(vacated.has(route.destination));
  const hasRoutes = (node: Node): boolean => addressesOf(node).some((address) => formerHops.has(address));
  return {
    change: { remove, keep: those("keep"), add: those("add").sort((a, b) => isMove(b) - isMove(a)) },
    nodes: nodes.filter((each) => each.needs.length > 0 || hasRoutes(each.node)),
  };
}

function needOf(node: Node, destination: string, existing: readonly Route[], clusterCIDRs: readonly string[]): Need {
  // Any of the Node's addresses will do: a predecessor may have chosen another than berth would.
  const routes = existing.filter(({ nextHop }) => addressesOf(node).includes(nextHop));
  if (!isInside(destination, clusterCIDRs)) {
    if (routes.length > 0) return { kind: "spare", routes, leadsToNode: true };
    const problem = `The pod CIDR ${destination} gets no route, as it is not inside --cluster-cidr (${clusterCIDRs.join(",")}); give that flag the value that kube-controller-manager has`;
    return { kind: "unrouted", problem };
  }
  if (routes.length > 0) return { kind: "keep", routes };

  const family = familyOf(destination);
  const nextHop = addressesOf(node, "InternalIP").find((address) => familyOf(address) === family);
  // Until a Node is initialised, it shows at most the one address that its kubelet chose.
  if (existing.length > 0 && (nextHop === undefined || !isInitialized(node))) {
    return { kind: "spare", routes: existing, leadsToNode: false };
  }
  if (nextHop !== undefined) return { kind: "add", routes: [{ destination, nextHop }] };
  if (!isInitialized(node)) return { kind: "unrouted" };
  const problem = `The pod CIDR ${destination} gets no route, as the Node has no ${family} InternalIP to be the next hop; give its server one`;
  return { kind: "unrouted", problem };
}

import type * as shapes from "../../../openstack/octavia-shapes.ts";
import type { Octavia } from "../../../openstack/octavia.ts";

/** One write to a load balancer. Octavia takes one at a time. */
export type Change =
  | { readonly kind: "update load balancer"; readonly id: string; readonly body: shapes.LoadBalancerChanges }
  | { readonly kind: "delete load balancer"; readonly id: string; readonly cascade: boolean }
  | { readonly kind: "create listener"; readonly body: shapes.ListenerBody }
  | { readonly kind: "update listener"; readonly id: string; readonly body: shapes.ListenerChanges }
  | { readonly kind: "create pool"; readonly body: shapes.PoolBody }
  | { readonly kind: "update pool"; readonly id: string; readonly body: shapes.PoolChanges }
  | { readonly kind: "create monitor"; readonly body: shapes.MonitorBody }
  | { readonly kind: "update monitor"; readonly id: string; readonly body: shapes.MonitorChanges }
  | { readonly kind: "delete listener" | "delete pool" | "delete monitor"; readonly id: string }
  | MemberChange;

export type MemberChange = { readonly poolID: string } & (
  | { readonly kind: "replace members"; readonly members: readonly shapes.MemberBody[] }
  | { readonly kind: "create member"; readonly body: shapes.MemberBody }
  | { readonly kind: "update member"; readonly id: string; readonly body: shapes.MemberChanges }
  | { readonly kind: "delete member"; readonly id: string }
);

export function send(octavia: Octavia, change: Change, signal: AbortSignal): Promise<unknown> {
  const { loadBalancers, listeners, pools, monitors } = octavia;
  switch (change.kind) {
    case "update load balancer":
      return loadBalancers.update(change.id, change.body, signal);
    case "delete load balancer":
      return loadBalancers[change.cascade ? "deleteCascading" : "delete"](change.id, signal);
    case "create listener":
      return listeners.create(change.body, signal);
    case "update listener":
      return listeners.update(change.id, change.body, signal);
    case "delete listener":
      return listeners.delete(change.id, signal);
    case "create pool":
      return pools.create(change.body, signal);
    case "update pool":
      return pools.update(change.id, change.body, signal);
    case "delete pool":
      return pools.delete(change.id, signal);
    case "create monitor":
      return monitors.create(change.body, signal);
    case "update monitor":
      return monitors.update(change.id, change.body, signal);
    case "delete monitor":
      return monitors.delete(change.id, signal);
    case "replace members":
      return octavia.replaceMembers(change.poolID, change.members, signal);
    case "create member":
      return octavia.members(change.poolID).create(change.body, signal);
    case "update member":
      return octavia.members(change.poolID).update(change.id, change.body, signal);
    case "delete member":
      return octavia.members(change.poolID).delete(change.id, signal);
  }
}

import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../cloudprovider/provider.ts";
import type { Listener, Pool } from "../../../openstack/octavia-shapes.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import type { Balancer } from "./balancers.ts";
import { annotations } from "./model/annotations.ts";
import { socketOf } from "./plan.ts";
import { recordOn } from "./record.ts";
import { standsFor, tenantsOf } from "./tenancy.ts";

/** The project's load balancers, listeners and pools, each by ID; the listeners by that of their load balancer. */
export interface OctaviaLists {
  readonly balancers: ReadonlyMap<string, Balancer>;
  readonly listeners: ReadonlyMap<string | undefined, readonly Listener[]>;
  readonly pools: ReadonlyMap<string | null, Pool>;
}

/** What Octavia says of one Service. */
export interface OctaviaHealth {
  readonly balancer: Balancer;
  /** Of the worst of its ports. `unknown`: a monitor has given no verdict. */
  readonly state: (typeof WORST_FIRST)[number];
  readonly members: number;
}

const WORST_FIRST = ["down", "degraded", "unknown", "unchecked", "up"] as const;

/** The load balancer that the Service names. That proves nothing about whose it is. */
export const balancerIDOf = (service: LoadBalancedService): string | undefined =>
  recordOn(service)?.id ?? (service.annotations[annotations.loadBalancerID.name]?.trim() || undefined);

/** Three lists, however many Services there are. Members cannot be listed so, but a pool's status sums up theirs. */
export async function listOctavia(cloud: OpenStack, signal: AbortSignal): Promise<OctaviaLists> {
  const { octavia } = cloud;
  const filter = { project_id: await cloud.projectID(signal) };
  const [balancers, listeners, pools] = await Promise.all([
    octavia.loadBalancers.list(filter, signal),
    octavia.listeners.list(filter, signal),
    octavia.pools.list(filter, signal),
  ]);
  return {
    balancers: new Map(balancers.map((balancer) => [balancer.id, balancer])),
    listeners: groupBy(listeners, ({ loadbalancers }) => loadbalancers[0]?.id),
    pools: new Map(pools.map((pool) => [pool.id, pool])),
  };
}

/** Undefined if the project has no such load balancer. */
export function healthIn(
  lists: OctaviaLists,
  service: LoadBalancedService,
  cluster: Cluster,
): OctaviaHealth | undefined {
  const balancer = lists.balancers.get(balancerIDOf(service) ?? "");
  if (!balancer || balancer.provisioning_status === "DELETED") return undefined;
  const own = (lists.listeners.get(balancer.id) ?? []).filter((listener) => {
    const tenants = tenantsOf(listener);
    return tenants.length === 0 || tenants.some((tag) => standsFor(tag, service, cluster));
  });
  const ports = service.ports.map(({ port, protocol }) => {
    const listener = own.find((one) => socketOf(one) === `${protocol}/${port}`);
    const pool = listener && lists.pools.get(listener.default_pool_id);
    const isOn = balancer.admin_state_up && listener?.admin_state_up && pool?.admin_state_up;
    return { state: isOn ? stateOf(pool) : "down", members: pool?.members.length ?? 0 };
  });
  return {
    balancer,
    state: WORST_FIRST.find((state) => ports.some((port) => port.state === state)) ?? "unchecked",
    members: Math.max(0, ...ports.map(({ members }) => members)),
  };
}

/** Without a monitor a pool is `ONLINE` whatever has become of its members. */
function stateOf({ operating_status, healthmonitor_id, members }: Pool): OctaviaHealth["state"] {
  if (members.length === 0 || operating_status === "ERROR") return "down";
  if (operating_status === "DEGRADED") return "degraded";
  if (healthmonitor_id === null) return "unchecked";
  return operating_status === "ONLINE" ? "up" : "unknown";
}

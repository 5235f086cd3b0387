import type { FloatingIP, Port, SecurityGroup } from "../../../openstack/neutron.ts";
import type { Listener } from "../../../openstack/octavia-shapes.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Balancer } from "../octavia/balancers.ts";

/** All in the project that can bear a mark. */
export interface Inventory {
  /** When the lists began, by each service's own clock. Undefined if it does not tell the time. */
  readonly now: Readonly<Record<"neutron" | "octavia", number | undefined>>;
  readonly balancers: readonly Balancer[];
  readonly listeners: readonly Listener[];
  readonly floatingIPs: readonly FloatingIP[];
  readonly ports: readonly Port[];
  readonly groups: readonly SecurityGroup[];
}

const exists = ({ provisioning_status }: Balancer | Listener): boolean => provisioning_status !== "DELETED";

/** Rejects if any list fails. Where a service is left out, what is attached to its ports passes for being in use. */
export async function takeInventory(
  cloud: OpenStack,
  { clock, withOctavia }: { readonly clock: Clock; readonly withOctavia: boolean },
  signal: AbortSignal,
): Promise<Inventory> {
  const began = clock.now();
  const filter = { project_id: await cloud.projectID(signal) };
  async function listOctavia() {
    if (!withOctavia || !(await cloud.hasService("octavia", signal))) return { balancers: [], listeners: [] };
    // In this order, every listener that a load balancer names is listed or gone.
    const balancers = (await cloud.octavia.loadBalancers.list(filter, signal)).filter(exists);
    return { balancers, listeners: (await cloud.octavia.listeners.list(filter, signal)).filter(exists) };
  }
  const [octavia, floatingIPs, ports, groups] = await Promise.all([
    listOctavia(),
    cloud.neutron.floatingIPs.list(filter, signal),
    cloud.neutron.ports.list(filter, signal),
    cloud.neutron.securityGroups.list(filter, signal),
  ]);
  const timeAt = (service: keyof Inventory["now"]): number | undefined => {
    const skewMs = cloud.skewMs(service);
    return skewMs === undefined ? undefined : began + skewMs;
  };
  return { now: { neutron: timeAt("neutron"), octavia: timeAt("octavia") }, ...octavia, floatingIPs, ports, groups };
}

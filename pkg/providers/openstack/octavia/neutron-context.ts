import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";

/** What the parts need that keep Neutron's resources around a load balancer. */
export interface NeutronContext extends Pick<ProviderContext, "cluster" | "clock" | "log" | "plans"> {
  readonly cloud: OpenStack;
  /** Every Service that has or wants a load balancer, from a cache that has synced. */
  readonly services: () => readonly LoadBalancedService[];
}

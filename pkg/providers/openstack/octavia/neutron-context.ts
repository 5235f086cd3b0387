import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { Cloud } from "./cloud.ts";

/** What the parts need that keep Neutron's resources around a load balancer. */
export interface NeutronContext extends Pick<ProviderContext, "cluster" | "clock" | "log" | "plans"> {
  readonly cloud: Cloud;
  /** Every Service that has or wants a load balancer, from a cache that has synced. */
  readonly services: () => readonly LoadBalancedService[];
}

import type { LoadBalancerHost } from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { OpenStackConfig } from "../../../config/config.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Balancers } from "./balancers.ts";
import type { FloatingAddresses } from "./floating/addresses.ts";
import type { Poll } from "./poll.ts";
import type { SecurityGroups } from "./security-groups/groups.ts";
import type { Trees } from "./trees.ts";

/** What the pieces of the back end share. */
export interface Parts extends ProviderContext {
  readonly cloud: OpenStack;
  readonly config: Pick<OpenStackConfig, "loadBalancer" | "classes">;
  readonly host: LoadBalancerHost;
  readonly balancers: Balancers;
  readonly trees: Trees;
  readonly poll: Poll;
  readonly floating: FloatingAddresses;
  readonly groups: SecurityGroups;
  /** Of Octavia's API. */
  readonly version: (signal: AbortSignal) => Promise<string>;
}

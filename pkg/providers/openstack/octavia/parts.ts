import type { LoadBalancerHost } from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { OpenStackConfig } from "../../../config/config.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import type { Balancer, Balancers } from "./balancers.ts";
import type { Change } from "./changes.ts";
import type { Cloud } from "./cloud.ts";
import { FloatingAddresses } from "./floating/addresses.ts";
import { Poll } from "./poll.ts";
import { SecurityGroups } from "./security-groups/groups.ts";
import type { Trees } from "./trees.ts";

/** A cloud can be upgraded under a running berth. */
const VERSION_MAX_AGE_MS = 3_600_000;

/** Every way that the passes have to the cloud and the cluster. A preview gives them others, which change nothing. */
export interface Surroundings extends ProviderContext {
  readonly cloud: Cloud;
  readonly config: Pick<OpenStackConfig, "loadBalancer" | "classes">;
  readonly host: LoadBalancerHost;
  readonly balancers: Balancers;
  readonly trees: Pick<Trees, "of" | "touch" | "touchMembers" | "refresh" | "forget">;
  readonly send: (balancer: Balancer, change: Change, signal: AbortSignal) => Promise<unknown>;
}

/** What the pieces of the back end share. */
export interface Parts extends Surroundings {
  readonly poll: Poll;
  readonly floating: FloatingAddresses;
  readonly groups: SecurityGroups;
  /** Of Octavia's API. */
  readonly version: (signal: AbortSignal) => Promise<string>;
}

export function partsIn(surroundings: Surroundings): Parts {
  const { cloud, clock, host, balancers } = surroundings;
  const context = { ...surroundings, services: () => host.services() };
  const version = new Snapshot(clock, (signal) => cloud.octavia.version(signal));
  return {
    ...surroundings,
    poll: new Poll(balancers, context),
    floating: new FloatingAddresses(context),
    groups: new SecurityGroups(context),
    version: (signal) => version.get(VERSION_MAX_AGE_MS, signal),
  };
}

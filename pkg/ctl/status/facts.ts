import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import type { Cluster } from "../../cloudprovider/provider.ts";
import type { EndpointSlice } from "../../kube/backends.ts";
import type { Event, Lease, Node, Service } from "../../kube/objects.ts";
import type { Probe } from "../../loadbalancer/agents/probe.ts";
import type { OctaviaLists } from "../../providers/openstack/octavia/health.ts";
import type { Finding } from "./answer.ts";

export interface LeaseSighting {
  readonly key: string;
  readonly lease: Lease | undefined;
  /** False if it was overdue by this host's clock, and then did not change between two looks. */
  readonly live: boolean;
  /** Its name is one of the defaults, of which berth-ccm uses only one. */
  readonly guessed: boolean;
}

/** All that was read. A part is absent if it was not asked for, or is among the `unanswered`. */
export interface Facts {
  readonly now: number;
  readonly cluster: Cluster;
  readonly namespace?: string | undefined;
  readonly unanswered: readonly Finding[];
  readonly leases?: readonly LeaseSighting[] | undefined;
  /** Those that have or want a load balancer, in every namespace. */
  readonly services: readonly Service[];
  readonly slices?: readonly EndpointSlice[] | undefined;
  readonly gateways?: readonly Probe[] | undefined;
  readonly octavia?: OctaviaLists | undefined;
  readonly nodes?: readonly Node[] | undefined;
  /** The node controller's. */
  readonly nodeWarnings?: readonly Event[] | undefined;
  readonly lifecycleWarnings?: readonly Event[] | undefined;
  readonly policies?: readonly InterfacePolicy[] | undefined;
  readonly sets?: readonly NodeInterfaceSet[] | undefined;
  readonly pools?: readonly NodeNetworkConfig[] | undefined;
}

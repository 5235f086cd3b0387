import type { EndpointsReading } from "../../../../cloudprovider/endpoints.ts";
import type { BackendNode, LoadBalancedService, Notice, ServicePort } from "../../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../../cloudprovider/provider.ts";
import type { Features } from "./features.ts";
import type { MonitorSettings, Settings, Timeouts } from "./settings.ts";

/** What is asked for, and what the cloud can do. */
export interface Request {
  readonly service: LoadBalancedService;
  readonly settings: Settings;
  readonly features: Features;
}

export interface Situation extends Request {
  readonly cluster: Cluster;
  readonly nodes: readonly BackendNode[];
  /** Needed when `followsEndpoints` says so. */
  readonly endpoints?: EndpointsReading | undefined;
  /** `settings.memberSubnetID`, else the subnet of the load balancer's address. */
  readonly memberSubnetID?: string | undefined;
  /** Set when the load balancer has, or is being made with, an address of the Service's second family. */
  readonly secondSubnetID?: string | undefined;
}

export interface WantedMember {
  readonly name: string;
  readonly address: string;
  readonly protocol_port: number;
  readonly subnet_id?: string | undefined;
  readonly monitor_port?: number | undefined;
}

export interface WantedMonitor extends MonitorSettings {
  readonly name: string;
  readonly type: "TCP" | "UDP-CONNECT" | "SCTP" | "HTTP";
  readonly http_method?: "GET";
  readonly url_path?: string;
  readonly expected_codes?: string;
}

export interface WantedPool {
  readonly name: string;
  readonly protocol: ServicePort["protocol"] | "HTTP" | "PROXY" | "PROXYV2";
  readonly lb_algorithm: string;
  readonly session_persistence: { readonly type: "SOURCE_IP" } | null;
  readonly tags?: readonly string[] | undefined;
  readonly members: readonly WantedMember[];
  readonly healthmonitor?: WantedMonitor | undefined;
}

/** As Octavia takes it in a nested create. What is undefined is neither sent nor compared. */
export interface WantedListener extends Partial<Timeouts> {
  readonly name: string;
  readonly protocol: ServicePort["protocol"] | "HTTP" | "TERMINATED_HTTPS";
  readonly protocol_port: number;
  readonly connection_limit: number;
  /** Only on listeners that speak HTTP. */
  readonly insert_headers?: Readonly<Record<string, string>> | undefined;
  readonly default_tls_container_ref?: string | undefined;
  /** Sorted, and never empty, which Octavia takes for everyone. */
  readonly allowed_cidrs?: readonly string[] | undefined;
  /** The Service's own comes first. */
  readonly tags?: readonly string[] | undefined;
  readonly default_pool: WantedPool;
}

/** The load balancer's own fields, but for where its address goes and berth's owner mark. */
export interface WantedLoadBalancer {
  readonly name: string;
  readonly description: string;
  readonly provider?: string | undefined;
  readonly flavor_id?: string | undefined;
  readonly availability_zone?: string | undefined;
  /** The Service's own comes first. */
  readonly tags?: readonly string[] | undefined;
}

export interface Wanted {
  readonly loadBalancer: WantedLoadBalancer;
  /** One for each of the Service's ports, in their order. */
  readonly listeners: readonly WantedListener[];
  /** There is nowhere known to send traffic, so a pool that exists keeps its members. A new one takes those given. */
  readonly keepMembers: boolean;
  /** What this cloud cannot do and the Service cannot go without: refuse it, and change nothing. */
  readonly problems: readonly Notice[];
  readonly warnings: readonly Notice[];
}

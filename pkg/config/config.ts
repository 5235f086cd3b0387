import type { Credentials } from "../openstack/credentials.ts";
import type { HooksConfig } from "./berth/hooks.ts";
import type { NodeSyncConfig } from "./berth/node-sync.ts";
import type { NotificationsConfig } from "./berth/notifications.ts";
import type { Secret } from "./secret.ts";

/** Everything that berth-ccm's files say, whichever formats they came in. */
export interface Config {
  /** `lbaas` when --config named a ch-k8s-lbaas file. */
  readonly origin: "berth" | "lbaas";
  /** Where a ch-k8s-lbaas file has metrics served, in plain HTTP to anyone. No address means all of them. */
  readonly plainPort?: { readonly address?: string | undefined; readonly port: number } | undefined;
  readonly openstack?: OpenStackConfig;
  readonly loadBalancer: {
    readonly defaultBackend: "gateway" | "octavia";
    /** How often Octavia's resources are listed again. */
    readonly resyncIntervalMs?: number | undefined;
  };
  readonly gateway?: GatewayConfig;
  readonly nodeLifecycle: NodeLifecycleConfig;
  readonly notifications?: NotificationsConfig | undefined;
  readonly nodeSync: NodeSyncConfig;
  readonly hooks?: HooksConfig | undefined;
}

/** All of cloud.conf, or a ch-k8s-lbaas file's login with cloud.conf's defaults. An unset text is undefined, never empty. */
export interface OpenStackConfig {
  readonly auth: Credentials;
  readonly networking: NetworkingConfig;
  readonly loadBalancer: LoadBalancerConfig;
  /** `[LoadBalancerClass "name"]`, by name. */
  readonly classes: ReadonlyMap<string, Placement>;
  readonly route: { readonly routerID?: string };
  readonly requestTimeoutMs: number;
  /** `OS_CCM_REGIONAL=true`: new provider IDs name the region. */
  readonly regionalProviderID: boolean;
}

export interface NetworkingConfig {
  readonly publicNetworkNames: readonly string[];
  readonly internalNetworkNames: readonly string[];
  readonly ipv6SupportDisabled: boolean;
  /** Canonical CIDRs. */
  readonly addressSortOrder: readonly string[];
}

/** Where a load balancer's address, members and floating IP come from. */
export interface Placement {
  readonly subnetID?: string;
  readonly networkID?: string;
  readonly memberSubnetID?: string;
  readonly floatingNetworkID?: string;
  readonly floatingSubnetID?: string;
  readonly floatingSubnet?: string;
  readonly floatingSubnetTags?: string;
}

export interface LoadBalancerConfig extends Placement {
  /** False: no service controller. */
  readonly enabled: boolean;
  readonly provider?: string;
  readonly method?: string;
  /** True makes every Service internal. */
  readonly internal: boolean;
  readonly monitor: {
    readonly create: boolean;
    readonly delayMs: number;
    readonly timeoutMs: number;
    readonly maxRetries: number;
    readonly maxRetriesDown: number;
  };
  readonly manageSecurityGroups: boolean;
  readonly nodeSelector?: string;
  readonly cascadeDelete: boolean;
  readonly flavorID?: string;
  readonly availabilityZone?: string;
  readonly enableIngressHostname: boolean;
  readonly ingressHostnameSuffix?: string;
  readonly maxShared: number;
  readonly defaultTLSContainerRef?: string;
  readonly containerStore?: "barbican" | "external";
  readonly serialAPICalls: boolean;
}

export interface GatewayConfig {
  readonly backendLayer: "NodePort" | "ClusterIP" | "Pod";
  readonly sharing: "namespace" | "cluster" | "none";
  readonly secret: Secret;
  readonly tokenLifetimeMs: number;
  /** Path of the PEM bundle that signs the agents' certificates. */
  readonly caFile?: string;
  readonly agents: readonly AgentEndpoint[];
  /** Agents may also speak ch-k8s-lbaas's protocol. */
  readonly lbaasAgents?: boolean;
  /** Canonical addresses or CIDRs. */
  readonly additionalAddressPairs: readonly string[];
  /** IPv4. One of the two subnets is set whenever `staticAddresses` is not. */
  readonly subnetID?: string;
  readonly ipv6SubnetID?: string;
  readonly floatingIPs: boolean;
  readonly floatingNetworkID?: string;
  /** When set (never empty), addresses come from these addresses, CIDRs and ranges, and not from a cloud. */
  readonly staticAddresses?: readonly string[];
  readonly resyncIntervalMs: number;
  readonly releaseTimeoutMs: number;
}

export interface AgentEndpoint {
  /** http or https, with no user, query or trailing slash. */
  readonly url: string;
  /** The gateway host's own Neutron port. */
  readonly portID?: string;
}

export interface NodeLifecycleConfig {
  readonly deleteNodes: boolean;
  readonly confirmAfterMs: number;
  /** The cap is the larger of `count` and `percent` of all Nodes, in any window. */
  readonly maxDeletions: { readonly count: number; readonly percent: number; readonly windowMs: number };
}

/** What the checker reads: plain data, as the APIs show it. It keeps what it is given, so nothing may change in place. */

export const COLLECTIONS = [
  "servers",
  "ports",
  "floatingips",
  "routers",
  "security_groups",
  "security_group_rules",
  "loadbalancers",
  "listeners",
  "pools",
  "members",
  "healthmonitors",
] as const;

export type Collection = (typeof COLLECTIONS)[number];

type Reference = { readonly id: string };

/** An item of a list of the cloud's. Named here are the fields that rules read; all are compared. */
export interface Resource {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly tags?: readonly string[];
  readonly status?: string;
  readonly device_id?: string;
  readonly fixed_ips?: readonly { readonly ip_address: string }[];
  readonly allowed_address_pairs?: readonly { readonly ip_address: string }[];
  readonly security_groups?: readonly string[];
  readonly security_group_id?: string;
  readonly floating_ip_address?: string;
  readonly fixed_ip_address?: string | null;
  readonly port_id?: string | null;
  readonly routes?: readonly { readonly destination: string; readonly nexthop: string }[];
  readonly provisioning_status?: string;
  readonly vip_port_id?: string;
  readonly vip_address?: string;
  readonly protocol?: string;
  readonly protocol_port?: number;
  readonly address?: string;
  readonly default_pool_id?: string | null;
  readonly loadbalancers?: readonly Reference[];
  readonly pools?: readonly Reference[];
  readonly members?: readonly Reference[];
  readonly [field: string]: unknown;
}

/** The project's resources, by the key of their list in the API. */
export type Cloud = Readonly<Record<Collection, readonly Resource[]>>;

/** Any object of the API server's. Items of a list lack `kind`, which the reader has to add. */
export interface ApiObject {
  readonly kind: string;
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly uid: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec?: object;
  readonly status?: object;
}

export interface Delivery {
  readonly id: string;
  readonly type: string;
  readonly subject?: string;
}

/** One port that a gateway forwards. */
export interface Forward {
  readonly address: string;
  readonly protocol: string;
  readonly port: number;
  /** Where to, in any form. Only end states are compared on it. */
  readonly backends?: unknown;
}

export interface ClusterState {
  /** Services, Nodes and berth's custom resources. Other kinds are passed over. */
  readonly objects: readonly ApiObject[];
  /** All that each gateway forwards, by the gateway's name. Undefined for one that holds no table yet. */
  readonly tables: Readonly<Record<string, readonly Forward[] | undefined>>;
  /** The addresses that the Nodes' agents have leased to pods. */
  readonly leases: readonly string[];
  /** The CloudEvents that each sink has accepted, in order, by the sink's name. */
  readonly deliveries: Readonly<Record<string, readonly Delivery[]>>;
}

export interface State {
  readonly cloud: Cloud;
  readonly clusters: Readonly<Record<string, ClusterState>>;
}

/** The parts of the state that were read anew. What is left out is as it was. */
export interface Reading {
  readonly cloud?: Partial<Cloud>;
  readonly clusters?: Readonly<Record<string, Partial<ClusterState>>>;
}

/** `scenario` is everyone but berth: users, kubelets, agents and predecessors. */
export type Writer = "scenario" | { readonly berth: string };

export type Rule =
  | "live-node-removed"
  | "live-address-removed"
  | "live-route-removed"
  | "leased-ip-removed"
  | "foreign-touched"
  | "address-changed"
  | "table-lacks-service"
  | "leaked"
  | "doubled"
  | "stuck-finalizer"
  | "differs-from-clean-run"
  | "wrote-when-settled";

export interface Violation {
  readonly rule: Rule;
  readonly message: string;
}

const NO_CLUSTER: ClusterState = { objects: [], tables: {}, leases: [], deliveries: {} };

export const NOTHING: State = {
  cloud: Object.fromEntries(COLLECTIONS.map((name) => [name, []])) as Record<Collection, never[]>,
  clusters: {},
};

export const clusterIn = (state: State, name: string): ClusterState => state.clusters[name] ?? NO_CLUSTER;

export function updated(state: State, { cloud, clusters = {} }: Reading): State {
  const read = Object.entries(clusters).map(([name, parts]) => [name, { ...clusterIn(state, name), ...parts }]);
  return {
    cloud: cloud ? { ...state.cloud, ...cloud } : state.cloud,
    clusters: { ...state.clusters, ...Object.fromEntries(read) },
  };
}

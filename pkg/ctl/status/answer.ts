/** What `-o json` prints. */

export interface Finding {
  /** A problem needs a person, a wait may pass by itself, and `unknown` is a part that could not be asked. */
  readonly level: "problem" | "waiting" | "unknown";
  readonly kind: string;
  readonly name: string;
  readonly reason: string;
  readonly message: string;
  readonly since?: string | undefined;
}

/** A finding, before it is said whose it is. */
export type Note = Omit<Finding, "kind" | "name">;

export interface Leader {
  readonly lease: string;
  readonly state: "Leading" | "Stale" | "Vacant";
  readonly holder?: string | undefined;
  readonly acquired?: string | undefined;
  readonly renewed?: string | undefined;
}

export interface Health {
  readonly state: "up" | "degraded" | "down" | "unchecked" | "unknown";
  readonly backends?: number | undefined;
  /** Octavia's lists do not say how many. */
  readonly up?: number | undefined;
}

export interface ServiceStatus {
  readonly namespace: string;
  readonly name: string;
  readonly state: "Served" | "Degraded" | "Failed" | "Waiting" | "Moving" | "Releasing" | "Unclaimed" | "Foreign";
  readonly backend?: string | undefined;
  readonly movingTo?: string | undefined;
  readonly addresses: readonly string[];
  readonly ports: readonly string[];
  readonly readyEndpoints?: number | undefined;
  readonly health?: Health | undefined;
  /** The Octavia load balancer, or the gateways' ports. */
  readonly cloudIDs: readonly string[];
}

export interface SharedAddress {
  readonly address: string;
  /** Of every namespace. */
  readonly services: readonly string[];
}

export interface GatewayStatus {
  readonly url: string;
  readonly state: "Serving" | "Reachable" | "Empty" | "Stale" | "Failing" | "Foreign" | "Refused" | "Unknown";
  readonly protocol?: "berth" | "ch-k8s-lbaas" | undefined;
  /** Absent without failover, or if it does not tell. */
  readonly master?: boolean | undefined;
  readonly generation?: { readonly term: number; readonly sequence: number } | undefined;
  readonly lastPush?: string | undefined;
  readonly services?: number | undefined;
  readonly cluster?: string | undefined;
}

export interface PolicyStatus {
  readonly name: string;
  readonly matchedNodes?: number | undefined;
  readonly readyNodes?: number | undefined;
}

export interface InterfaceStatus {
  readonly node: string;
  readonly slot: string;
  readonly port?: string | undefined;
  readonly link?: string | undefined;
  readonly linkName?: string | undefined;
  readonly addresses: readonly string[];
  readonly portID?: string | undefined;
  readonly mac?: string | undefined;
}

export interface PoolStatus {
  readonly node: string;
  readonly subnet?: string | undefined;
  readonly requested: number;
  readonly assigned: number;
  readonly max?: number | undefined;
  readonly portID?: string | undefined;
}

/** A list is absent if it was not or could not be read. */
export interface Status {
  readonly apiVersion: string;
  readonly kind: "Status";
  readonly time: string;
  readonly clusterID: string;
  readonly findings: readonly Finding[];
  readonly leaders?: readonly Leader[] | undefined;
  readonly services: readonly ServiceStatus[];
  readonly sharedAddresses: readonly SharedAddress[];
  readonly gateways?: readonly GatewayStatus[] | undefined;
  readonly policies?: readonly PolicyStatus[] | undefined;
  readonly interfaces?: readonly InterfaceStatus[] | undefined;
  readonly pools?: readonly PoolStatus[] | undefined;
}

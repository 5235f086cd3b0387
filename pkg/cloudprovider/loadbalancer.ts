import type { EndpointsWatch, WatchOptions } from "./endpoints.ts";
import type { Forecast } from "./forecast.ts";
import type { NodeAddress } from "./instances.ts";
import type { IPFamily } from "./l3ports.ts";

export interface ServicePort {
  readonly name: string;
  readonly protocol: "TCP" | "UDP" | "SCTP";
  readonly port: number;
  readonly nodePort?: number | undefined;
}

export interface Ingress {
  readonly ip?: string | undefined;
  readonly hostname?: string | undefined;
  readonly ipMode?: "VIP" | "Proxy" | undefined;
}

/** A Service, as far as a load balancer needs to know it. */
export interface LoadBalancedService {
  /** `namespace/name`. */
  readonly key: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly annotations: Readonly<Record<string, string>>;
  readonly ports: readonly ServicePort[];
  /** The primary family comes first. */
  readonly families: readonly IPFamily[];
  /** Valid CIDRs. Undefined admits everyone. */
  readonly sourceRanges?: readonly string[] | undefined;
  readonly requestedAddress?: string | undefined;
  readonly clientIPAffinity: boolean;
  /** Set only when it is not Kubernetes' default. */
  readonly affinityTimeoutSeconds?: number | undefined;
  readonly externalTrafficPolicy: "Cluster" | "Local";
  /** Under policy `Local`, a Node answers `GET /healthz` on this port with 200 while it has a ready endpoint. */
  readonly healthCheckNodePort?: number | undefined;
  /** Valid addresses, at most one of each family. */
  readonly clusterIPs: readonly string[];
  /** What its status shows now. */
  readonly ingress: readonly Ingress[];
  /** It is being deleted, or wants no load balancer any more. */
  readonly leaving: boolean;
  /** The name of the back end that is recorded on it, whichever cluster's berth did that. */
  readonly backend?: string | undefined;
  /** While it moves to that back end, the name of the one that it comes from. */
  readonly movingFrom?: string | undefined;
}

/** A Node that may be sent traffic. */
export interface BackendNode {
  readonly name: string;
  readonly providerID?: string | undefined;
  readonly labels: Readonly<Record<string, string>>;
  readonly ready: boolean;
  readonly addresses: readonly NodeAddress[];
}

/** The cluster as one back end sees it. Every cache behind it has synced. */
export interface LoadBalancerHost {
  /** Every Service that has or wants a load balancer, whoever serves it: an annotation can be lost or wrong. */
  services(): readonly LoadBalancedService[];
  nodes(): readonly BackendNode[];
  /** Calls back whenever `nodes()` would give another answer. */
  onNodesChanged(listener: () => void): void;
  /** Follows a Service's endpoints until the watch is stopped. Changes to those of other Services cost nothing. */
  watchEndpoints(key: string, options: WatchOptions): EndpointsWatch;
  /** Asks for another `ensure` or `release` of that Service soon. */
  requeue(key: string): void;
  /** Stores annotations on the Service, and rejects if that fails. Writes nothing if it has them. Null removes one. */
  annotate(
    service: LoadBalancedService,
    annotations: Readonly<Record<string, string | null>>,
    signal: AbortSignal,
  ): Promise<void>;
}

/** Something that the Service's owner should know. `reason` is in UpperCamelCase. */
export interface Notice {
  readonly reason: string;
  readonly message: string;
}

/** Not there yet, and nothing has failed. The call is repeated after `ms`, or sooner on `requeue`. */
export interface Pending {
  readonly kind: "wait";
  readonly ms: number;
  readonly reason: string;
}

export interface Served {
  readonly kind: "served";
  /** Only addresses that work. */
  readonly ingress: readonly Ingress[];
  /** What was asked for and is not honoured. Each is shown as a Warning when it first appears. */
  readonly warnings: readonly Notice[];
}

/** A public address that a Service takes from one back end to another, and the port that it is to be taken from. */
export interface Handover {
  readonly address: string;
  readonly portID: string;
}

/** What a back end would be asked to do. Each Service is as it would be once its back end, or its move, is recorded. */
export interface Work {
  readonly ensure: readonly LoadBalancedService[];
  /** One that has `movingFrom` is released only after the other back end has taken its address. */
  readonly release: readonly LoadBalancedService[];
  /** By key, what `handOver` gave for Services that move to or from this back end. */
  readonly handovers?: ReadonlyMap<string, Handover> | undefined;
}

/**
 * What a back end needs of the endpoints. `pods`: it cannot work without them and their policies. `local`: it uses them
 * for policy `Local`, and can do without.
 */
export type EndpointsNeed = "pods" | "local" | "none";

/**
 * A way to serve `type: LoadBalancer`. `ensure` and `release` may be repeated at any time, also after a crash half-way,
 * but never overlap for one key. A `RefusedError` leaves what was serving as it is.
 */
export interface LoadBalancer {
  /** It is not started until what it needs can be read. The default is `local`. */
  readonly endpointsNeed?: EndpointsNeed;
  /** Called once, before anything else. Does the back end's own work, such as drift repair, until the signal aborts. */
  run(host: LoadBalancerHost, signal: AbortSignal): Promise<void>;
  /** Whether it already serves a Service on which no back end is recorded. */
  recognizes(service: LoadBalancedService, signal: AbortSignal): Promise<boolean>;
  /** With a handover it allocates no public address, and takes that one once all else is ready to carry traffic. */
  ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending>;
  /**
   * Gives the public address that a moving Service still has here, if any, and from then on neither repairs nor replaces
   * it. It is asked on every pass of the move, and `release` follows. A `RefusedError` names the Services that share the
   * address. Without this and `floats`, Services cannot move to or from the back end.
   */
  handOver?(service: LoadBalancedService, signal: AbortSignal): Promise<Handover | undefined>;
  /**
   * Whether the Service has a floating IP here or, if another back end serves it, would get one. A move begins only if
   * both give the same answer. It changes nothing and costs no call. A `RefusedError` says why it could not come here.
   */
  floats?(service: LoadBalancedService, signal: AbortSignal): Promise<boolean>;
  /** Removes all that was made for the Service, whatever is left of it. */
  release(service: LoadBalancedService, signal: AbortSignal): Promise<{ readonly kind: "done" } | Pending>;
  /** The names of the annotations that it has stored on the Service. They are removed after `release`. */
  traces(service: LoadBalancedService): readonly string[];
  /**
   * Called once in place of `run`, if `preview` is to follow. From then on `recognizes`, `floats` and `handOver` answer
   * as they would under `run`, and write nothing.
   */
  observe?(host: LoadBalancerHost, signal: AbortSignal): Promise<void>;
  /**
   * What it would do now, by the same planners. Only reads. Gives a forecast for each Service in `work`, which covers
   * the addresses in its status and the annotations that `ensure` stores, and others without a subject for the leftovers
   * that it would delete. Without this, what becomes of its Services is reported as unknown.
   */
  preview?(host: LoadBalancerHost, work: Work, signal: AbortSignal): Promise<readonly Forecast[]>;
}

/** Ports of a pod, both ends included. */
export interface PortRange {
  readonly protocol: "TCP" | "UDP" | "SCTP";
  readonly first: number;
  readonly last: number;
}

/** One way in that NetworkPolicy leaves to a pod from outside the cluster. */
export interface IngressRule {
  /** Valid CIDRs of both families, with the exceptions already taken out. */
  readonly sources: readonly string[];
  /** Undefined: every port of every protocol. */
  readonly ports?: readonly PortRange[] | undefined;
}

/** An address behind a Service that can take traffic. */
export interface ServiceEndpoint {
  readonly address: string;
  readonly nodeName?: string | undefined;
  /** It still serves but is shutting down, so it is for when no other is left. */
  readonly draining: boolean;
  /** Its own port for each of the Service's, by the name of that one. */
  readonly ports: ReadonlyMap<string, number>;
  /** Undefined: no policy isolates it, or policies were not asked for. */
  readonly rules?: readonly IngressRule[] | undefined;
}

export interface KnownEndpoints {
  readonly kind: "known";
  /** An address may come more than once, as it does while it moves between EndpointSlices. */
  readonly endpoints: readonly ServiceEndpoint[];
  /** Set, to the reason and the fix, when only the endpoints of the Service's first family can be seen. */
  readonly firstFamilyOnly?: string | undefined;
  /** What is wrong with the policies that select them. */
  readonly policyProblems: readonly string[];
}

/** Not knowing the endpoints is not the same as there being none. */
export type EndpointsReading =
  | KnownEndpoints
  | { readonly kind: "loading" }
  /** The reason names the right or the flag that is missing. */
  | { readonly kind: "unavailable"; readonly reason: string };

export interface WatchOptions {
  /** Whether to work out each endpoint's `rules`. A pod whose rules cannot be known yet is then left out. */
  readonly policies: boolean;
  /** Called within the same turn of the event loop when `read` may give another answer, once for a burst. */
  readonly onChange: () => void;
}

export interface EndpointsWatch {
  read(): EndpointsReading;
  stop(): void;
}

/** The endpoints to send new connections to: the ready ones, else those that are draining. */
export function preferReady(endpoints: readonly ServiceEndpoint[]): readonly ServiceEndpoint[] {
  const ready = endpoints.filter(({ draining }) => !draining);
  return ready.length > 0 ? ready : endpoints;
}

export type IPFamily = "IPv4" | "IPv6";

/** An address reserved for the gateways, which answer for it and forward what arrives. */
export interface L3Port {
  readonly id: string;
  readonly address: string;
  /** What `createPort` was given. */
  readonly token?: string | undefined;
}

/** A public address that the cloud translates to a port's. */
export interface FloatingIP {
  readonly id: string;
  readonly address: string;
  /** Undefined while it is detached. */
  readonly portID?: string | undefined;
  /** Changes are refused if the cloud's copy has moved on from this. */
  readonly revision?: number | undefined;
}

/**
 * The cloud's side of the gateway back end. Each create marks its resource as this cluster's in the same call, and the
 * lists hold only resources with that mark, so nothing else is ever handed back for a change.
 */
export interface L3Ports {
  /** A listing that fails part-way throws. */
  listPorts(signal: AbortSignal): Promise<readonly L3Port[]>;
  /** The token finds the port again in a list, should the reply be lost. */
  createPort(token: string, signal: AbortSignal): Promise<L3Port>;
  /** Succeeds if the port is already gone. */
  deletePort(port: L3Port, signal: AbortSignal): Promise<void>;
  /** Absent where clients reach the ports' own addresses. */
  readonly floatingIPs?: FloatingIPs | undefined;
}

export interface FloatingIPs {
  list(signal: AbortSignal): Promise<readonly FloatingIP[]>;
  create(port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  attach(floatingIP: FloatingIP, port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  /** Succeeds if it is already gone. */
  delete(floatingIP: FloatingIP, signal: AbortSignal): Promise<void>;
}

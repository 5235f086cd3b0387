export type IPFamily = "IPv4" | "IPv6";

/** An address reserved for the gateways, which answer for it and forward what arrives. */
export interface L3Port {
  readonly id: string;
  readonly address: string;
  /** It bears this cluster's mark. Any other may be used, but is never deleted. */
  readonly owned: boolean;
  /** What `createPort` was given. */
  readonly token?: string | undefined;
}

export interface PortRequest {
  /** Finds the port again in a list, should the reply be lost. */
  readonly token: string;
  /** The address to take if it is free. */
  readonly preferred?: string | undefined;
}

/** A public address that the cloud translates to a port's. */
export interface FloatingIP {
  readonly id: string;
  readonly address: string;
  /** Undefined while it is detached. */
  readonly portID?: string | undefined;
  /** It bears this cluster's mark. Any other may be used where it is, but is never deleted. */
  readonly owned: boolean;
}

/** The cloud's side of the gateway back end. Each create marks its resource as this cluster's in the same call. */
export interface L3Ports {
  /** Names what the credentials can see, such as a project. Addresses of one realm seem lost from any other. */
  realm(signal: AbortSignal): Promise<string>;
  /** The ports with this cluster's mark, and those of the `known` ids that no machine uses. A partial list throws. */
  listPorts(known: readonly string[], signal: AbortSignal): Promise<readonly L3Port[]>;
  createPort(request: PortRequest, signal: AbortSignal): Promise<L3Port>;
  /** Succeeds if the port is already gone. */
  deletePort(port: L3Port, signal: AbortSignal): Promise<void>;
  /** Absent where clients can only reach the ports' own addresses. */
  readonly floatingIPs?: FloatingIPs | undefined;
}

/** `attach` and `delete` fail, and change nothing, if someone has since pointed the floating IP at another port. */
export interface FloatingIPs {
  list(signal: AbortSignal): Promise<readonly FloatingIP[]>;
  create(port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  attach(floatingIP: FloatingIP, port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  /** Succeeds if it is already gone. */
  delete(floatingIP: FloatingIP, signal: AbortSignal): Promise<void>;
}

import { RefusedError } from "./errors.ts";

export type IPFamily = "IPv4" | "IPv6";

/**
 * - `owned`: bears this cluster's mark. Nothing else is ever deleted.
 * - `inherited`: bears a predecessor's mark, which names no cluster. It becomes owned once a live Service vouches for it.
 * - `borrowed`: bears no mark. It may be used, but is never marked.
 * - `foreign`: another cluster's, or in use by a machine. It is not even used.
 */
export type Ownership = "owned" | "inherited" | "borrowed" | "foreign";

/** An address reserved for the gateways, which answer for it and forward what arrives. */
export interface L3Port {
  readonly id: string;
  readonly address: string;
  readonly ownership: Ownership;
  /** It is owned, but `markPort` has something to add. */
  readonly partlyMarked?: boolean | undefined;
  /** What `createPort` was given. */
  readonly token?: string | undefined;
}

export interface PortRequest {
  /** Finds the port again in a list, should the reply be lost. */
  readonly token: string;
  readonly family: IPFamily;
  /** The address to take. If it is not free, the request is refused. */
  readonly required?: string | undefined;
  /** The address to take if it is free. */
  readonly preferred?: string | undefined;
}

/** A public address that the cloud translates to a port's. */
export interface FloatingIP {
  readonly id: string;
  readonly address: string;
  readonly networkID: string;
  /** Undefined while it is detached. */
  readonly portID?: string | undefined;
  /** `kept`: made for this cluster, but to outlive its Services. */
  readonly ownership: Ownership | "kept";
  /** It is owned, but `mark` has something to add. */
  readonly partlyMarked?: boolean | undefined;
}

export interface FloatingIPRequest {
  readonly networkID?: string | undefined;
  readonly port?: L3Port | undefined;
  /** The address to take. If it is not to be had, the request is refused. */
  readonly required?: string | undefined;
}

/** The refusal of a request whose `required` floating IP is not to be had. */
export function floatingIPUnavailable(address: string, options?: ErrorOptions): RefusedError {
  const message = `${address} is no free floating IP of this project; allocate it, or detach it from what has it`;
  return new RefusedError("AddressUnavailable", message, options);
}

/** The cloud's side of the gateway back end. Each create marks its resource as this cluster's in the same call. */
export interface L3Ports {
  readonly families: readonly IPFamily[];
  /** Making and deleting ports changes nothing outside this process, so a preview may do it to learn the answer. */
  readonly inMemory?: boolean;
  /** Names what the credentials can see, such as a project. Addresses of one realm seem lost from any other. */
  realm(signal: AbortSignal): Promise<string>;
  /**
   * The owned ports, and any others that are `known`. That holds ids and addresses, so that a provider which stores
   * nothing learns what is in use. A listing that fails part-way throws.
   */
  listPorts(known: readonly string[], signal: AbortSignal): Promise<readonly L3Port[]>;
  /** The id is a user's text. */
  findPort(id: string, signal: AbortSignal): Promise<L3Port | undefined>;
  createPort(request: PortRequest, signal: AbortSignal): Promise<L3Port>;
  /** Succeeds if the port is already gone. */
  deletePort(port: L3Port, signal: AbortSignal): Promise<void>;
  /** Makes an inherited or partly marked port fully owned. */
  markPort?(port: L3Port, signal: AbortSignal): Promise<L3Port>;
  /**
   * Edits the addresses and CIDRs that a gateway's own port may use, leaving all others. Resolves to those of `add` for
   * which there was no room. Absent where the network does not ask.
   */
  allowAddresses?(
    gatewayPortID: string,
    edit: { readonly add: readonly string[]; readonly remove: readonly string[] },
    signal: AbortSignal,
  ): Promise<readonly string[]>;
  /** What a gateway's own port may use now, for a preview of `allowAddresses`. Undefined if it may use any address. */
  allowedAddresses?(gatewayPortID: string, signal: AbortSignal): Promise<readonly string[] | undefined>;
  /** Absent where clients can only reach the ports' own addresses. */
  readonly floatingIPs?: FloatingIPs | undefined;
}

/** Each change fails, and changes nothing, if someone has since pointed the floating IP at another port. */
export interface FloatingIPs {
  list(signal: AbortSignal): Promise<readonly FloatingIP[]>;
  create(request: FloatingIPRequest, signal: AbortSignal): Promise<FloatingIP>;
  attach(floatingIP: FloatingIP, port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  /** Takes a floating IP from another back end's port. */
  take?(address: string, fromPortID: string, port: L3Port, signal: AbortSignal): Promise<FloatingIP>;
  /** For one that is owned, inherited or kept. */
  mark(floatingIP: FloatingIP, as: "owned" | "kept", signal: AbortSignal): Promise<FloatingIP>;
  /** Succeeds if it is already gone. */
  delete(floatingIP: FloatingIP, signal: AbortSignal): Promise<void>;
}

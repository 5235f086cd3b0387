/** Names one thing in the cloud. `id` counts if both are given. */
export interface CloudReference {
  readonly id?: string | undefined;
  readonly name?: string | undefined;
}

/** Names a network or a subnet. */
export interface PlacementRequest {
  readonly network?: CloudReference | undefined;
  readonly subnet?: CloudReference | undefined;
  readonly securityGroups?: readonly CloudReference[] | undefined;
}

export interface PortPlacement {
  readonly networkID: string;
  /** Only if a subnet was named. */
  readonly subnetID?: string | undefined;
  /** Only if a subnet was named. */
  readonly subnet?: { readonly family: "IPv4" | "IPv6"; readonly dhcp: boolean } | undefined;
  /** The network's. */
  readonly mtu: number;
  /** What a port on this network has unless it says otherwise. */
  readonly portSecurity: boolean;
  /** Sorted. Those that were named, or else the project's default group. Absent if there is no such group. */
  readonly securityGroupIDs?: readonly string[] | undefined;
}

export type PortMark =
  /** Created by this cluster, for that slot of that server. */
  | { readonly kind: "own"; readonly providerID: string; readonly slot: string }
  /** Another cluster's, or made by berth for another use. */
  | { readonly kind: "other" }
  | { readonly kind: "none" };

export interface PortAddress {
  /** Canonical, and without the prefix length. */
  readonly address: string;
  readonly prefixLength: number;
  readonly subnetID: string;
  readonly gateway?: string | undefined;
}

export interface InterfacePort {
  readonly id: string;
  /** In lower case. */
  readonly mac: string;
  readonly networkID: string;
  readonly addresses: readonly PortAddress[];
  readonly vnicType: string;
  readonly portSecurity: boolean;
  /** Sorted. */
  readonly securityGroupIDs: readonly string[];
  readonly tags: readonly string[];
  /** In milliseconds since 1970, by the cloud's clock. Infinity if the cloud does not tell. */
  readonly createdAt: number;
  /** The providerID of the server that holds it, or another text if something that is no server does. */
  readonly attachedTo?: string | undefined;
  readonly mark: PortMark;
}

/** What is left out stays as it is, or on a new port is the cloud's default. Without port security, groups are dropped. */
export interface PortFiltering {
  readonly portSecurity?: boolean | undefined;
  readonly securityGroupIDs?: readonly string[] | undefined;
}

export interface InterfaceRequest extends PortFiltering {
  readonly providerID: string;
  readonly slot: string;
  readonly networkID: string;
  readonly subnetID?: string | undefined;
  /** How many addresses of `subnetID` the port gets. Default: 1. */
  readonly addressCount?: number | undefined;
  readonly vnicType: string;
}

/** One complete reading of ports and servers. Its methods make no call. */
export interface PortListing {
  /** Every port with this cluster's mark. */
  readonly own: readonly InterfacePort[];
  /** As `Interfaces.portsOf`. */
  portsOf(providerID: string): readonly InterfacePort[];
  /** Knows the ports that are own or attached to a server. */
  get(portID: string): InterfacePort | undefined;
  /** A server that the listing lacks may be newer than it: ask `isGone` before acting on that. */
  hasServer(providerID: string): boolean;
}

/**
 * Further network ports on servers. "Could not ask" is always thrown. A busy cloud or server is a RetryLaterError, and
 * what a person must put right is a RefusedError, with the reasons named below.
 *
 * The calls that change a port read it first, and refuse one whose mark is not own (`PortNotOwned`). They take no locks:
 * the caller holds `port/<id>`, and `server/<providerID>` to attach or detach.
 */
export interface Interfaces {
  /**
   * One server can be spelt in several ways. This gives the spelling that marks and `attachedTo` use, or undefined for
   * a providerID that is malformed or another cloud's. The other methods take any spelling.
   */
  canonical(providerID: string): string | undefined;

  /**
   * Refuses with `NetworkNotFound`, `SubnetNotFound`, `SecurityGroupNotFound` or `AmbiguousName`. Answers, refusals
   * too, are shared and up to 10 s old.
   */
  resolve(request: PlacementRequest, signal: AbortSignal): Promise<PortPlacement>;

  /** A reading that begins after this call, made with list calls only. Callers that ask together share it. */
  list(signal: AbortSignal): Promise<PortListing>;
  /** Asks now for the ports that are marked for this server or attached to it, in order of ID. */
  portsOf(providerID: string, signal: AbortSignal): Promise<readonly InterfacePort[]>;
  /** Undefined only when the cloud itself says that there is no such port. */
  get(portID: string, signal: AbortSignal): Promise<InterfacePort | undefined>;
  /** Asks now. True only when the cloud itself says that there is no such server. */
  isGone(providerID: string, signal: AbortSignal): Promise<boolean>;

  /**
   * The one call also sets the mark. It may have landed even if it fails, so look with `portsOf` before every create.
   * Refuses with `AddressesExhausted`, `QuotaExceeded` or `PortRefused`.
   */
  create(request: InterfaceRequest, signal: AbortSignal): Promise<InterfacePort>;
  /** Writes nothing where nothing differs. Refuses with `PortNotFound` or `PortRefused`. */
  update(portID: string, filtering: PortFiltering, signal: AbortSignal): Promise<InterfacePort>;
  /**
   * Attaches the port to the server that its mark names, unless it is there already. The port outlives a failure.
   * Refuses with `PortNotFound`, `PortInUse`, `ServerNotFound`, `NoFreeVirtualFunction` or `AttachRefused`.
   */
  attach(portID: string, signal: AbortSignal): Promise<InterfacePort>;
  /**
   * Resolves once the port is free or gone, or its server is gone. If that takes more than a few seconds, it throws a
   * RetryLaterError. Refuses a port that another server holds with `PortInUse`.
   */
  detach(portID: string, signal: AbortSignal): Promise<void>;
  /** Succeeds if the port is gone. Refuses an attached one with `PortInUse`, unless its own server is gone. */
  delete(portID: string, signal: AbortSignal): Promise<void>;
  /** Clears the mark and keeps the port. Succeeds if it is gone or has no mark, and refuses as `delete` does. */
  disown(portID: string, signal: AbortSignal): Promise<void>;
}

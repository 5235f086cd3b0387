import type { PortAddress } from "./interfaces.ts";

/** A port that `Interfaces` made, as the holder of a pool of addresses. */
export interface AddressPort {
  readonly id: string;
  /** Differs after every change of the port. */
  readonly revision: number | undefined;
  readonly addresses: readonly PortAddress[];
  /** As `saveHostIP` saved it. The port may have lost that address since. */
  readonly hostIP?: string | undefined;
  /** A `fence` that was cut short has left something on the port, which the next one removes. */
  readonly halfFenced?: boolean;
}

/**
 * Further addresses on a server's port. Errors are as for `Interfaces`, and the caller holds `port/<id>`.
 *
 * A change is given the port as the caller last saw it, and resolves to the port as it then is. It resolves to
 * `outdated` if the port has changed or gone, perhaps through this very call: read it again. A change that throws may
 * still land later, but `assign` and `unassign` change no address once the revision has moved on. Each refuses
 * with `PortNotOwned`, `Forbidden` or `PortRefused`.
 */
export interface Addresses {
  /** Asks now. Undefined only when the cloud itself says that there is no such port. */
  get(portID: string, signal: AbortSignal): Promise<AddressPort | undefined>;
  /** Every port with this cluster's mark, read with list calls only. */
  list(signal: AbortSignal): Promise<readonly AddressPort[]>;
  /** How many addresses of the subnet no visible port holds. Undefined if the cloud does not show the subnet. */
  countFree(subnetID: string, signal: AbortSignal): Promise<number | undefined>;

  /** Adds all `count` addresses or none. Also refuses with `AddressesExhausted` or `QuotaExceeded`. */
  assign(port: AddressPort, subnetID: string, count: number, signal: AbortSignal): Promise<AddressPort | "outdated">;
  /** Removes exactly these addresses. */
  unassign(port: AddressPort, addresses: readonly string[], signal: AbortSignal): Promise<AddressPort | "outdated">;
  /** Records on the port which address is the server's own. */
  saveHostIP(port: AddressPort, address: string, signal: AbortSignal): Promise<AddressPort | "outdated">;
  /** Moves the revision on and changes no address, so that no change still on its way can land. */
  fence(port: AddressPort, signal: AbortSignal): Promise<AddressPort | "outdated">;
}

/** Where the agent sees the host. */
export interface HostRoots {
  readonly sysfs: string;
  readonly devDir: string;
  readonly kubeletDir: string;
  readonly stateDir: string;
}

/** An entry of the Node's set that has a device. */
export interface DeviceEntry {
  readonly slot: string;
  readonly portID: string;
  readonly mac: string;
  readonly state: "Present" | "Releasing";
  readonly device: { readonly kind: "RDMA" | "VFIO"; readonly resourceName: string; readonly shares: number };
  /** The link with this MAC, if there is one. Never the primary link: VFIO takes it away from the host. */
  readonly link: string | undefined;
}

export type FailureReason =
  | "NotPCI"
  | "NoRDMA"
  | "NoIOMMU"
  | "SharedIOMMUGroup"
  | "ModuleMissing"
  | "BindFailed"
  | "RestoreFailed"
  | "StateUnusable"
  | "NotRegistered"
  | "HostError";

export type DeviceState =
  | { readonly kind: "ready"; readonly pciAddress: string; readonly driver: string; readonly rdmaDevice?: string }
  | { readonly kind: "missing" }
  /** Also while that cannot be ruled out. The message says which. */
  | { readonly kind: "inUse"; readonly message: string }
  | { readonly kind: "released" }
  | { readonly kind: "failed"; readonly reason: FailureReason; readonly message: string };

/** A device that a pod can be given. */
export interface UsableDevice {
  readonly pciAddress: string;
  readonly driver: string;
  readonly rdmaDevice?: string;
  readonly numaNode: number | undefined;
  /** What a container needs, relative to /dev. */
  readonly files: readonly string[];
}

export class DeviceError extends Error {
  override readonly name = "DeviceError";
  readonly reason: FailureReason;

  constructor(reason: FailureReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

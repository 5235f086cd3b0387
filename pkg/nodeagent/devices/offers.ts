import type { DeviceEntry, UsableDevice } from "./device.ts";

/** One port as the kubelet is told of it. Without `usable` its shares are unhealthy. */
export interface Offer {
  readonly portID: string;
  readonly shares: number;
  readonly usable: UsableDevice | undefined;
}

export const offerOf = ({ portID, device }: DeviceEntry, usable: UsableDevice | undefined): Offer => ({
  portID,
  shares: device.kind === "VFIO" ? 1 : device.shares,
  usable,
});

export const deviceIDs = ({ portID, shares }: Offer): string[] =>
  Array.from({ length: shares }, (_, share) => `${portID}/${share}`);

export const portOf = (deviceID: string): string => deviceID.replace(/\/\d+$/, "");

/** Named as the SR-IOV device plugin names it, where DPDK programs look. */
export const addressVariable = (resourceName: string): string =>
  `PCIDEVICE_${resourceName.toUpperCase().replace(/[^A-Z0-9]/g, "_")}`;

/** Spreads a container's shares over as many NICs as it can, the least used first. Two shares of one NIC add nothing. */
export function preferredShares(available: readonly string[], required: readonly string[], size: number): string[] {
  const ports = new Map<string, { readonly free: string[]; taken: number }>();
  for (const id of new Set([...required, ...available])) {
    const port = ports.get(portOf(id)) ?? { free: [], taken: 0 };
    ports.set(portOf(id), port);
    if (required.includes(id)) port.taken++;
    else port.free.push(id);
  }
  const chosen = [...required];
  while (chosen.length < size) {
    const [port] = [...ports.values()]
      .filter(({ free }) => free.length > 0)
      .sort((one, other) => one.taken - other.taken || other.free.length - one.free.length);
    if (!port) break;
    chosen.push(...port.free.splice(0, 1));
    port.taken++;
  }
  return chosen;
}

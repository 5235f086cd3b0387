import type { SetInterface } from "../../apis/node-interface-set.ts";
import { defaultRdmaShares } from "../../apis/resources.ts";
import type { InterfacePort } from "../../cloudprovider/interfaces.ts";
import { type Family, familyOf } from "../../net/address.ts";
import type { WantedSlot } from "./policy/wanted.ts";

/** What a set records of an attached port. It has no undefined members, so it equals what the API server sends back. */
export function entryFor({ slot, entry, resolved, mtu }: WantedSlot, port: InterfacePort): SetInterface {
  const gatewayOf = (family: Family) =>
    port.addresses.find(({ address, gateway }) => gateway && familyOf(address) === family)?.gateway;
  const [gateway, gateway6] = [gatewayOf("IPv4"), gatewayOf("IPv6")];
  const { device } = entry;
  const { subnetID } = resolved;
  const podIPs = entry.podIPs && subnetID && { ...entry.podIPs, subnetID };
  return {
    slot,
    state: "Present",
    portID: port.id,
    origin: port.mark.kind === "own" ? "Created" : "Adopted",
    networkID: port.networkID,
    vnicType: entry.vnicType,
    mac: port.mac,
    // The cloud lists them in no fixed order. A pool's are for its pods, and the agent must not put them on the link.
    addresses: podIPs ? [] : port.addresses.map(({ address, prefixLength }) => `${address}/${prefixLength}`).sort(),
    ...(gateway && { gateway }),
    ...(gateway6 && { gateway6 }),
    mtu,
    addressing: entry.addressing,
    ...(device && { device: { ...device, shares: device.kind === "VFIO" ? 1 : (device.shares ?? defaultRdmaShares) } }),
    ...(podIPs && { podIPs }),
    deletionPolicy: entry.deletionPolicy,
  };
}

/** Whether the port has those of the slot's properties that berth cannot change on a port. */
export function fits({ entry, resolved }: WantedSlot, port: InterfacePort): boolean {
  const onSubnet = !resolved.subnetID || port.addresses.some(({ subnetID }) => subnetID === resolved.subnetID);
  return onSubnet && port.networkID === resolved.networkID && port.vnicType === entry.vnicType;
}

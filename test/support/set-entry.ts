import type { SetInterface } from "../../pkg/apis/node-interface-set.ts";

/** The nth entry of a NodeInterfaceSet, with a port, a MAC and an address in 10.20.0.0/24 of its own. n is 0 to 9. */
export const setEntry = (n: number, changes: Partial<SetInterface> = {}): SetInterface => ({
  slot: `storage/data/${n}`,
  state: "Present",
  portID: `port-${n}`,
  origin: "Created",
  networkID: "network",
  vnicType: "normal",
  mac: `fa:16:3e:00:00:0${n}`,
  addresses: [`10.20.0.1${n}/24`],
  gateway: "10.20.0.1",
  mtu: 1400,
  addressing: "Static",
  deletionPolicy: "Delete",
  ...changes,
});

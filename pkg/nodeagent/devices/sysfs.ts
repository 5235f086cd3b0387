import { constants } from "node:fs";
import { readdir, readFile, readlink, realpath, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { ifPresent } from "../../runtime/missing.ts";
import { DeviceError } from "./device.ts";

export const PCI_ADDRESS = /^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$/;

/** The kernel has acted on a write by the time that it returns. */
export type WriteAttribute = (path: string, text: string) => Promise<void>;

/** Never creates a file, so a wrong --sysfs is an error. */
export const writeAttribute: WriteAttribute = (path, text) => writeFile(path, text, { flag: constants.O_WRONLY });

export const exists = async (path: string): Promise<boolean> => (await ifPresent(stat(path))) !== undefined;

/** The PCI bus as sysfs shows it. Devices are named by address. */
export class PciBus {
  readonly #sysfs: string;
  readonly #write: WriteAttribute;

  constructor(sysfs: string, write: WriteAttribute) {
    this.#sysfs = sysfs;
    this.#write = write;
  }

  /** Undefined if the link has gone meanwhile. */
  async addressOf(link: string): Promise<string | undefined> {
    const folder = join(this.#sysfs, "class/net", link);
    const device = await ifPresent(realpath(join(folder, "device")));
    // A virtio NIC is a child of its PCI function.
    const address = basename(device?.replace(/\/virtio\d+$/, "") ?? "");
    if (PCI_ADDRESS.test(address)) return address;
    if (!(await exists(folder))) return undefined;
    throw new DeviceError("NotPCI", `link ${link} is not a PCI device; use a vnicType such as direct`);
  }

  async read(address: string, attribute: string): Promise<string | undefined> {
    return (await ifPresent(readFile(this.#path(address, attribute), "utf8")))?.trim();
  }

  async list(address: string, folder: string): Promise<string[]> {
    return (await ifPresent(readdir(this.#path(address, folder))))?.sort() ?? [];
  }

  /** Vendor and device ID, such as `0x8086:0x154c`. Undefined for an empty slot. */
  async model(address: string): Promise<string | undefined> {
    const [vendor, device] = await Promise.all([this.read(address, "vendor"), this.read(address, "device")]);
    return vendor && device && `${vendor}:${device}`;
  }

  async numaNode(address: string): Promise<number | undefined> {
    const text = await this.read(address, "numa_node");
    // The kernel says -1 if it does not know.
    return text && /^\d+$/.test(text) ? Number(text) : undefined;
  }

  driver(address: string): Promise<string | undefined> {
    return this.#target(address, "driver");
  }

  iommuGroup(address: string): Promise<string | undefined> {
    return this.#target(address, "iommu_group");
  }

  hasDriver(driver: string): Promise<boolean> {
    return exists(join(this.#sysfs, "bus/pci/drivers", driver));
  }

  /** Lets only this driver take the device, or any again if undefined. */
  override(address: string, driver: string | undefined): Promise<void> {
    return this.#write(this.#path(address, "driver_override"), `${driver ?? ""}\n`);
  }

  tell(driver: string, action: "bind" | "unbind", address: string): Promise<void> {
    return this.#write(join(this.#sysfs, "bus/pci/drivers", driver, action), address);
  }

  async #target(address: string, link: string): Promise<string | undefined> {
    const target = await ifPresent(readlink(this.#path(address, link)));
    return target && basename(target);
  }

  #path(address: string, rest: string): string {
    return join(this.#sysfs, "bus/pci/devices", address, rest);
  }
}

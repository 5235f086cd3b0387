import { join } from "node:path";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { withDeadline } from "../../runtime/signals.ts";
import { type Binding, BindingFile } from "./bindings.ts";
import { type DeviceEntry, DeviceError, type HostRoots, type UsableDevice } from "./device.ts";
import { exists, type PciBus } from "./sysfs.ts";

const VFIO = "vfio-pci";
const BRIDGE_CLASS = "0x0604";
/** Each attempt takes the link away and brings it back. */
const RETRY_BIND_MS = 5 * 60_000;
const UNBIND_MS = 10_000;

/** Moves devices to vfio-pci and back. Any step may be the last before a crash: the file and sysfs show the next. */
export class Vfio {
  readonly #pci: PciBus;
  readonly #devDir: string;
  readonly #file: BindingFile;
  readonly #env: Environment;
  /** By port. */
  readonly #failures = new Map<string, { readonly error: DeviceError; readonly until: number }>();
  /** By PCI address. */
  readonly #unbinding = new Map<string, Promise<void>>();

  constructor(pci: PciBus, { devDir, stateDir }: HostRoots, env: Environment) {
    this.#pci = pci;
    this.#devDir = devDir;
    this.#file = new BindingFile(stateDir);
    this.#env = env;
  }

  bindings(): Promise<readonly Binding[]> {
    return this.#file.load();
  }

  /** Binds the entry's device unless it is bound. Undefined if the host has no such device. */
  async acquire(entry: DeviceEntry, signal: AbortSignal): Promise<UsableDevice | undefined> {
    const saved = await this.#saved(entry.portID);
    if (saved && (await this.#isStillThere(saved))) {
      if (this.#unbinding.has(saved.pciAddress)) return undefined;
      const driver = await this.#pci.driver(saved.pciAddress);
      // A pod may have it, so a failure here is only reported.
      if (driver === VFIO) return this.#describe(saved.pciAddress);
      if (driver === undefined) return this.#bind(saved, signal);
    }
    const pciAddress = entry.link && (await this.#pci.addressOf(entry.link));
    if (!pciAddress) return undefined;
    const [driver, model] = await Promise.all([this.#pci.driver(pciAddress), this.#pci.model(pciAddress)]);
    if (!driver || !model) return undefined;
    const { portID, mac, device } = entry;
    return this.#bind({ portID, mac, resourceName: device.resourceName, model, pciAddress, driver }, signal);
  }

  /** Gives the port's device its driver back, if it was taken. The caller knows that no pod has it. */
  async restore(portID: string, signal: AbortSignal): Promise<void> {
    const saved = await this.#saved(portID);
    if (!saved) return;
    const { pciAddress, driver } = saved;
    try {
      if (await this.#isStillThere(saved)) {
        if ((await this.#pci.driver(pciAddress)) === VFIO) await this.#unbind(pciAddress, signal);
        if ((await this.#pci.read(pciAddress, "driver_override")) === VFIO) {
          await this.#pci.override(pciAddress, undefined);
        }
        if (!(await this.#pci.driver(pciAddress))) await this.#pci.tell(driver, "bind", pciAddress);
        this.#env.log.info("Restored a device's driver", { portID, pciAddress, driver });
      }
    } catch (cause) {
      throw new DeviceError("RestoreFailed", `cannot give ${pciAddress} back to ${driver}`, { cause });
    }
    await this.#file.remove(portID);
  }

  async #bind(binding: Binding, signal: AbortSignal): Promise<UsableDevice> {
    const { portID, pciAddress } = binding;
    const { clock, log } = this.#env;
    for (const [port, { until }] of this.#failures) if (until <= clock.monotonic()) this.#failures.delete(port);
    const failure = this.#failures.get(portID);
    if (failure) throw failure.error;

    await this.#checkHost(pciAddress);
    await this.#file.add(binding);
    try {
      await this.#pci.override(pciAddress, VFIO);
      const driver = await this.#pci.driver(pciAddress);
      if (driver) await this.#pci.tell(driver, "unbind", pciAddress);
      await this.#pci.tell(VFIO, "bind", pciAddress);
      const device = await this.#describe(pciAddress);
      log.info("Bound a device to vfio-pci", { portID, pciAddress, formerDriver: binding.driver });
      return device;
    } catch (cause) {
      const outcome = await this.restore(portID, signal).then(() => `it is back with ${binding.driver}`, describeError);
      const error = new DeviceError("BindFailed", `cannot bind ${pciAddress} to ${VFIO} (${outcome})`, { cause });
      this.#failures.set(portID, { error, until: clock.monotonic() + RETRY_BIND_MS });
      throw error;
    }
  }

  /** Refuses, before anything changes, a device that a pod could not use or not use safely. */
  async #checkHost(pciAddress: string): Promise<void> {
    const group = await this.#pci.iommuGroup(pciAddress);
    if (group === undefined) {
      throw new DeviceError(
        "NoIOMMU",
        `${pciAddress} is in no IOMMU group; give the server a virtual IOMMU (hw:viommu_model) and enable it in the kernel. No-IOMMU mode is never used: it opens all of the Node's memory to the pod`,
      );
    }
    for (const other of await this.#pci.list(pciAddress, "iommu_group/devices")) {
      if (other === pciAddress || (await this.#pci.read(other, "class"))?.startsWith(BRIDGE_CLASS)) continue;
      throw new DeviceError(
        "SharedIOMMUGroup",
        `${pciAddress} shares IOMMU group ${group} with ${other}, and a pod gets a whole group; use a machine type that gives each NIC its own PCIe port, such as q35`,
      );
    }
    if (!(await this.#pci.hasDriver(VFIO))) {
      throw new DeviceError("ModuleMissing", `the Node has no ${VFIO} driver; run modprobe ${VFIO} on it`);
    }
  }

  async #describe(pciAddress: string): Promise<UsableDevice> {
    const files = ["vfio/vfio", `vfio/${await this.#pci.iommuGroup(pciAddress)}`];
    for (const file of files) {
      if (!(await exists(join(this.#devDir, file)))) {
        throw new DeviceError("HostError", `the Node has no /dev/${file}; check that --dev-dir is the Node's /dev`);
      }
    }
    return { pciAddress, driver: VFIO, numaNode: await this.#pci.numaNode(pciAddress), files };
  }

  /** The kernel blocks this write while any process has the device open, so later passes wait for the same one. */
  #unbind(pciAddress: string, signal: AbortSignal): Promise<void> {
    const what = "the unbind, which waits for every process to close the device,";
    return withDeadline({ clock: this.#env.clock, ms: UNBIND_MS, what }, signal, () => {
      const write =
        this.#unbinding.get(pciAddress) ??
        this.#pci.tell(VFIO, "unbind", pciAddress).finally(() => this.#unbinding.delete(pciAddress));
      this.#unbinding.set(pciAddress, write);
      return write;
    });
  }

  async #saved(portID: string): Promise<Binding | undefined> {
    return (await this.#file.load()).find((binding) => binding.portID === portID);
  }

  /** After a detach or a reboot the address may be empty, or another device's. */
  async #isStillThere({ pciAddress, model }: Binding): Promise<boolean> {
    return (await this.#pci.model(pciAddress)) === model;
  }
}

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { writeAttribute } from "../../pkg/nodeagent/devices/sysfs.ts";
import { tempDir } from "./process.ts";

export interface Nic {
  readonly link: string;
  readonly address: string;
  readonly driver?: string;
  readonly model?: string;
  readonly numaNode?: number;
  readonly iommuGroup?: number;
  /** The number in `uverbs0` and `mlx5_0`. */
  readonly verbs?: number;
  readonly virtio?: boolean;
}

/**
 * A temporary /sys and /dev. `write` plays the kernel's part in binding: a link exists while a network driver has the
 * device, vfio-pci takes a device only by override, and an override keeps every other driver away.
 */
export function createSysfs() {
  const root = tempDir();
  const [sysfs, devDir] = [join(root, "sys"), join(root, "dev")];
  const nics = new Map<string, Nic>();
  const devicePath = (address: string, ...rest: string[]) => join(sysfs, "devices/pci0000:00", address, ...rest);
  const driverPath = (driver: string, ...rest: string[]) => join(sysfs, "bus/pci/drivers", driver, ...rest);
  const remove = (path: string) => fs.rmSync(path, { recursive: true, force: true });
  const unlink = (path: string) => fs.lstatSync(path, { throwIfNoEntry: false }) && fs.unlinkSync(path);

  function put(path: string, text = "") {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, `${text}\n`);
  }
  function point(path: string, target: string) {
    for (const folder of [dirname(path), target]) fs.mkdirSync(folder, { recursive: true });
    fs.symlinkSync(target, path);
  }
  function loadDriver(driver: string) {
    for (const file of ["bind", "unbind"]) put(driverPath(driver, file));
  }
  function driverOf(address: string) {
    const path = devicePath(address, "driver");
    return fs.existsSync(path) ? basename(fs.readlinkSync(path)) : undefined;
  }
  const overrideOf = (address: string) => fs.readFileSync(devicePath(address, "driver_override"), "utf8").trim();

  function bind({ address, link, iommuGroup, virtio }: Nic, driver: string) {
    point(devicePath(address, "driver"), driverPath(driver));
    if (driver === "vfio-pci") put(join(devDir, `vfio/${iommuGroup}`));
    else point(join(sysfs, "class/net", link, "device"), devicePath(address, virtio ? "virtio3" : ""));
  }
  function unbind({ address, link, iommuGroup }: Nic) {
    unlink(devicePath(address, "driver"));
    remove(join(sysfs, "class/net", link));
    remove(join(devDir, `vfio/${iommuGroup}`));
  }

  loadDriver("vfio-pci");
  for (const file of ["vfio/vfio", "infiniband/rdma_cm"]) put(join(devDir, file));

  const tree = {
    sysfs,
    devDir,
    driverOf,
    overrideOf,
    /** Such as `iavf/unbind` and `0000:00:05.0/driver_override`, in order. */
    writes: [] as string[],
    /** Sees each write first, and may fail or stall it. */
    intercept: (_write: string): unknown => undefined,
    hasLink: (link: string) => fs.existsSync(join(sysfs, "class/net", link)),

    plug(nic: Nic) {
      const { address, driver = "iavf", model = "0x154c", numaNode = -1, iommuGroup, verbs } = nic;
      nics.set(address, nic);
      point(join(sysfs, "bus/pci/devices", address), devicePath(address));
      const files = {
        vendor: "0x8086",
        device: model,
        class: "0x020000",
        numa_node: numaNode,
        driver_override: "(null)",
      };
      for (const [name, text] of Object.entries(files)) put(devicePath(address, name), String(text));
      if (iommuGroup !== undefined) {
        const group = join(sysfs, `kernel/iommu_groups/${iommuGroup}`);
        point(devicePath(address, "iommu_group"), group);
        point(join(group, "devices", address), devicePath(address));
      }
      if (verbs !== undefined) {
        put(devicePath(address, `infiniband_verbs/uverbs${verbs}/ibdev`), `mlx5_${verbs}`);
        put(join(devDir, `infiniband/uverbs${verbs}`));
      }
      loadDriver(driver);
      bind(nic, driver);
    },

    unplug(nic: Nic) {
      unbind(nic);
      unlink(join(sysfs, "bus/pci/devices", nic.address));
      unlink(join(sysfs, `kernel/iommu_groups/${nic.iommuGroup}/devices`, nic.address));
      remove(devicePath(nic.address));
    },

    write: async (path: string, text: string) => {
      const [owner, file] = [basename(dirname(path)), basename(path)];
      await tree.intercept(`${owner}/${file}`);
      await writeAttribute(path, text);
      tree.writes.push(`${owner}/${file}`);
      if (file === "driver_override") return put(path, text.trim() || "(null)");
      const nic = nics.get(text);
      if (nic && file === "unbind" && driverOf(text) === owner) return unbind(nic);
      const allowed = overrideOf(text) === "(null)" ? owner !== "vfio-pci" : owner === overrideOf(text);
      if (nic && file === "bind" && allowed && !driverOf(text)) return bind(nic, owner);
      throw new Error("ENODEV: no such device, write");
    },
  };
  return tree;
}

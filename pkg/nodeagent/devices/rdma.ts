import { join } from "node:path";
import { DeviceError, type UsableDevice } from "./device.ts";
import { exists, type PciBus } from "./sysfs.ts";

/** The RDMA device behind a link, or undefined if the link has gone. Changes nothing. */
export async function findRdma(pci: PciBus, devDir: string, link: string): Promise<UsableDevice | undefined> {
  const pciAddress = await pci.addressOf(link);
  const driver = pciAddress && (await pci.driver(pciAddress));
  if (!pciAddress || !driver) return undefined;

  const [verbs] = await pci.list(pciAddress, "infiniband_verbs");
  const rdmaDevice = verbs && (await pci.read(pciAddress, join("infiniband_verbs", verbs, "ibdev")));
  if (!verbs || !rdmaDevice) {
    throw new DeviceError(
      "NoRDMA",
      `link ${link} (${pciAddress}, driver ${driver}) has no verbs device; load its RDMA driver and ib_uverbs, or use a network whose hardware has RDMA`,
    );
  }
  const modules = { [`infiniband/${verbs}`]: "ib_uverbs", "infiniband/rdma_cm": "rdma_ucm" };
  for (const [file, module] of Object.entries(modules)) {
    if (!(await exists(join(devDir, file)))) {
      throw new DeviceError("ModuleMissing", `the Node has no /dev/${file}; run modprobe ${module} on it`);
    }
  }
  return { pciAddress, driver, rdmaDevice, numaNode: await pci.numaNode(pciAddress), files: Object.keys(modules) };
}

/** What a policy asks for and a set repeats, so that the agent and the clean-up need no policy. */
import { z } from "zod";
import { limits } from "./resources.ts";

export const vnicType = z
  .enum(["normal", "direct", "direct-physical", "macvtap", "vdpa"])
  .describe("The port's `binding:vnic_type`. `direct` is an SR-IOV virtual function.");

export const addressing = z
  .enum(["Static", "None"])
  .describe(
    "`Static`: the agent gives the link the port's addresses and routes by source. `None`: it sets no address, for Multus and the like.",
  );

export const deletionPolicy = z
  .enum(["Delete", "Retain"])
  .describe(
    "What becomes of a created port on release. `Retain` detaches it, clears berth's mark and keeps it. An adopted port always stays attached.",
  );

export const deviceKind = z
  .enum(["RDMA", "VFIO"])
  .describe(
    "`RDMA` shares the link's verbs device among pods. `VFIO` binds the NIC to `vfio-pci` and gives it to one pod, for DPDK.",
  );

/** How a pool of pod addresses is sized. */
export const scalerFields = {
  mode: z
    .enum(["Dynamic", "Static"])
    .describe(
      "`Dynamic` follows the Node's pods, and needs a network that the project owns. `Static` takes `maxIPs` addresses at once and keeps them.",
    ),
  batchSize: z.int().min(1).max(limits.podIPs).describe("A `Dynamic` pool's size is a multiple of this."),
  minFreePercent: z.int().min(0).max(100).describe("How much of a batch a `Dynamic` pool keeps free for new pods."),
  maxIPs: z.int().min(1).max(limits.podIPs).describe("The most addresses that a Node gets for its pods."),
};

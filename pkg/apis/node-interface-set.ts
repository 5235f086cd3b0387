import { z } from "zod";
import type { KubeObject } from "../kube/objects.ts";
import { addressing, deletionPolicy, deviceKind, scalerFields, vnicType } from "./interface-fields.ts";
import { limits } from "./resources.ts";
import { conditions, keyedBy, list, observedGeneration, text, timestamp } from "./schema.ts";

const slot = text(255).describe("`<policy>/<entry>/<n>`.");
const cloudID = text(64);
const reason = text(limits.reason).optional().describe("The cause, as one word for programs.");
const message = z.string().max(limits.message).optional().describe("The cause and the fix, for people.");

const bySlot = <Item extends z.ZodType>(item: Item) => list(item, limits.slotsPerNode).meta(keyedBy("slot"));

const device = z
  .object({
    kind: deviceKind,
    resourceName: text(253).describe("The extended resource that pods ask for."),
    shares: z.int().min(1).describe("How many containers may use the device at once."),
  })
  .readonly();

const podIPs = z.object({ ...scalerFields, subnetID: cloudID.describe("The subnet of the pool.") }).readonly();

export const setInterfaceSchema = z
  .object({
    slot,
    state: z.enum(["Present", "Releasing"]).describe("`Releasing` asks the agent to undo its settings."),
    releasingSince: timestamp.optional().describe("When the release began."),
    portID: cloudID.describe("The port in the cloud."),
    origin: z.enum(["Created", "Adopted"]).describe("An adopted port is never changed, detached or deleted."),
    networkID: cloudID.describe("The port's network."),
    vnicType,
    mac: text(64).describe("The agent finds the link by this address."),
    addresses: list(text(64), 256).describe(
      "The port's addresses, of either family, each with its prefix length. Empty for a pool.",
    ),
    gateway: text(64).optional().describe("The gateway of the IPv4 subnet."),
    gateway6: text(64).optional().describe("The gateway of the IPv6 subnet."),
    mtu: z.int().min(1).describe("The link's MTU."),
    addressing,
    device: device.optional().describe("How the NIC is offered to pods."),
    podIPs: podIPs.optional().describe("Makes the port the pool of pod addresses. The NodeNetworkConfig lists them."),
    deletionPolicy,
  })
  .readonly();

const portStatus = z
  .object({
    slot,
    portID: cloudID.optional().describe("The port, once there is one."),
    phase: z.enum(["Pending", "Attaching", "Attached", "Detaching", "Failed"]).describe("Where the port stands."),
    reason,
    message,
  })
  .readonly();

const linkStatus = z
  .object({
    slot,
    portID: cloudID.describe("The report counts only while the slot has this port."),
    name: text(64).optional().describe("The link's name on the Node."),
    phase: z
      .enum(["Missing", "Configured", "Released", "Failed"])
      .describe("Where the link stands. A release that waits for a pod stays `Configured`, with the reason `InUse`."),
    reason,
    message,
    pciAddress: text(64).optional().describe("The device's PCI address."),
    driver: text(64).optional().describe("The kernel driver that the device is bound to."),
    rdmaDevice: text(64).optional().describe("The link's RDMA device."),
  })
  .readonly();

const spec = z
  .object({
    clusterID: text(255).describe(
      "The cluster whose mark the ports bear. Under another ID, berth changes nothing here.",
    ),
    providerID: text(512).describe("The server that the ports belong to."),
    interfaces: bySlot(setInterfaceSchema)
      .default([])
      .describe("The ports that exist, with all that the agent and the clean-up need."),
  })
  .readonly();

const status = z
  .object({
    observedGeneration,
    ports: bySlot(portStatus).optional().describe("The cloud's side of each slot, written by the controller."),
    links: bySlot(linkStatus).optional().describe("The Node's side of each slot, written by the agent."),
    conditions: conditions.describe("`Ready`: every wanted port is attached and its link is configured."),
  })
  .readonly();

export const nodeInterfaceSetSchema = z
  .object({
    spec: spec.describe("Written by the controller."),
    status: status.optional().describe("Written by the controller and the Node's agent."),
  })
  .readonly()
  .describe(
    "The secondary interfaces of the Node of the same name. berth writes it; to change it, edit an InterfacePolicy.",
  );

export type NodeInterfaceSet = KubeObject & z.infer<typeof nodeInterfaceSetSchema>;
export type SetInterface = z.infer<typeof setInterfaceSchema>;
export type PortStatus = z.infer<typeof portStatus>;
export type LinkStatus = z.infer<typeof linkStatus>;

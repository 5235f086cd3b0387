import { z } from "zod";
import type { KubeObject } from "../kube/objects.ts";
import { scalerFields } from "./interface-fields.ts";
import { limits } from "./resources.ts";
import { conditions, list, observedGeneration, text } from "./schema.ts";

/** Four times the largest pool, so that addresses added to the port by hand cannot make the status unwritable. */
const addresses = list(z.string().max(15).meta({ format: "ipv4" }), 4 * limits.podIPs);

const spec = z
  .object({
    requestedIPCount: z
      .int()
      .min(0)
      .default(0)
      .describe("How many addresses the pool should have. The policy's `maxIPs` caps it. A lower count removes none."),
    releasedIPs: addresses
      .default([])
      .describe("The addresses to take off the port. The agent leases none of them, and no other is ever removed."),
  })
  .readonly();

const scaler = z.object(scalerFields).readonly();

const status = z
  .object({
    observedGeneration,
    portID: text(64).optional().describe("The port that `ips` belong to. A new port voids all earlier addresses."),
    subnet: z
      .object({
        cidr: text(64).describe("The subnet's range."),
        gateway: text(64).optional().describe("The subnet's gateway, if it has one."),
      })
      .readonly()
      .optional()
      .describe("The subnet of the pool."),
    hostIP: text(64).optional().describe("The Node's own address on the port, and its pods' gateway. Never leased."),
    scaler: scaler.optional().describe("The `podIPs` of the policy's entry."),
    ips: addresses.optional().describe("The port's addresses for pods, sorted."),
    assignedIPCount: z.int().min(0).optional().describe("How many `ips` there are."),
    conditions: conditions.describe(
      "`Ready`: the port has the addresses that were asked for. `SubnetExhausted`: the subnet is short of addresses, so the pool keeps only one spare.",
    ),
  })
  .readonly();

export const nodeNetworkConfigSchema = z
  .object({
    spec: spec.describe("Written by the Node's agent."),
    status: status.optional().describe("Written by the controller."),
  })
  .readonly()
  .describe(
    "The pool of pod addresses of the Node of the same name. berth writes it; to change it, edit `podIPs` in an InterfacePolicy.",
  );

export type NodeNetworkConfig = KubeObject & z.infer<typeof nodeNetworkConfigSchema>;
export type NodeNetworkConfigSpec = z.infer<typeof spec>;
export type NodeNetworkConfigStatus = z.infer<typeof status>;
export type Scaler = z.infer<typeof scaler>;

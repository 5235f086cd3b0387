import { z } from "zod";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";

/** Where a Service is, so that the next leader puts it back there. */
export const PLACEMENT = "berth-ccm.dev/gateway-ports";

const placementSchema = z.object({
  /** The L3 port's id. */
  id: z.string(),
  floating: z.boolean(),
  /** The address group under which it came there. */
  group: z.string().optional(),
  /** What it has there. They tell who was first, should the Service be edited while berth is down. */
  listeners: z.array(z.string()).readonly(),
});

const recordSchema = z.object({
  v: z.literal(1),
  service: z.string(),
  cluster: z.string(),
  /** Where in the cloud the ports are. */
  realm: z.string(),
  ports: z.array(placementSchema).readonly(),
});

export type Placement = z.infer<typeof placementSchema>;
export type PlacementRecord = Omit<z.infer<typeof recordSchema>, "v">;

export const writeRecord = (record: PlacementRecord): string => JSON.stringify({ v: 1, ...record });

/** A record that is unreadable, or was written for another Service or cluster, says nothing. */
export function readRecord({ key, annotations }: LoadBalancedService, cluster: string): PlacementRecord | undefined {
  try {
    const record = recordSchema.parse(JSON.parse(annotations[PLACEMENT] ?? "null"));
    return record.service === key && record.cluster === cluster ? record : undefined;
  } catch {
    return undefined;
  }
}

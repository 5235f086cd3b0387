import { z } from "zod";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";

/** Where a Service is, so that the next leader puts it back there. */
export const PLACEMENT = "berth-ccm.dev/gateway-ports";

const placementSchema = z.object({
  /** The L3 port's id. */
  id: z.string(),
  /** The address group under which it came there. */
  group: z.string().optional(),
  /** What it has there. They tell who was first, should the Service be edited while berth is down. */
  listeners: z.array(z.string()).readonly(),
});

const recordSchema = z.object({ v: z.literal(1), service: z.string(), ports: z.array(placementSchema).readonly() });

export type Placement = z.infer<typeof placementSchema>;

export const writePlacements = (service: string, ports: readonly Placement[]): string =>
  JSON.stringify({ v: 1, service, ports } satisfies z.infer<typeof recordSchema>);

/** A record that is unreadable, or was copied from another Service, says nothing. */
export function readPlacements({ key, annotations }: LoadBalancedService): readonly Placement[] {
  try {
    const record = recordSchema.parse(JSON.parse(annotations[PLACEMENT] ?? "null"));
    return record.service === key ? record.ports : [];
  } catch {
    return [];
  }
}

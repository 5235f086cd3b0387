import { z } from "zod";
import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import { readStored } from "../../../runtime/stored.ts";

/** Set by berth, once the load balancer has been `ACTIVE`. */
export const RECORD = "berth-ccm.dev/octavia-balancer";

const schema = z.object({ v: z.literal(1), uid: z.string(), project: z.string(), id: z.string(), guest: z.boolean() });

/**
 * What the cloud cannot tell once a load balancer is out of sight: whether it was the Service's own, and in which
 * project. It never makes one owned.
 */
export type BalancerRecord = Omit<z.infer<typeof schema>, "v">;

export const recordText = (record: BalancerRecord): string => JSON.stringify({ v: 1, ...record });

/** One that was copied from another Service counts for nothing. */
export function recordOn({ annotations, uid }: LoadBalancedService): BalancerRecord | undefined {
  const record = readStored(schema, annotations[RECORD]);
  return record?.uid === uid ? record : undefined;
}

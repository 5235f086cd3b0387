import { z } from "zod";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";
import { readStored } from "../runtime/stored.ts";
import { inheritedPort } from "./lbaas.ts";
import { termsOf, termsSchema } from "./terms.ts";

/** Where a Service is, so that the next leader puts it back there. */
export const PLACEMENT = "berth-ccm.dev/gateway-ports";

const placementSchema = z.object({
  /** The L3 port's id. */
  id: z.string(),
  family: z.enum(["IPv4", "IPv6"]),
  floating: z.boolean(),
  // The rest is what the Service asked for and had there. It tells what was edited while berth was down.
  terms: termsSchema.readonly(),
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

/** A record that is unreadable, or was copied from another Service, says nothing. */
export function readRecord({ key, annotations }: LoadBalancedService): PlacementRecord | undefined {
  const record = readStored(recordSchema, annotations[PLACEMENT]);
  return record?.service === key ? record : undefined;
}

/** Where this cluster's berth, or else ch-k8s-lbaas, says that the Service is. `floating` is the present setting. */
export function placementsOf(service: LoadBalancedService, cluster: string, floating: boolean): readonly Placement[] {
  const record = readRecord(service);
  if (record && record.cluster !== cluster) return [];
  const own = record?.ports ?? [];
  const id = inheritedPort(service);
  if (id === undefined || own.some((placement) => placement.id === id)) return own;
  // It differs from berth's record only if ch-k8s-lbaas has had the Service since, so it goes first.
  return [{ id, family: "IPv4", floating, terms: termsOf(service, "IPv4"), listeners: [] }, ...own];
}

import type { KubeObject } from "../../../kube/objects.ts";
import { type Nanos, parseQuantity } from "../../../kube/quantity.ts";
import type { Resource } from "../../../kube/resources.ts";
import type { ResourceName } from "./pods.ts";

/** An add-on serves these, and the API server passes them on unchecked. */
export interface NodeMetrics extends KubeObject {
  readonly usage?: Readonly<Partial<Record<ResourceName, unknown>>> | null;
}

export const nodeMetrics: Resource<NodeMetrics> = {
  apiVersion: "metrics.k8s.io/v1beta1",
  kind: "NodeMetrics",
  plural: "nodes",
};

export type Usage = Readonly<Record<ResourceName, Nanos | undefined>>;

/** A figure that cannot be read is unknown, and spoils no other. */
export async function usageByNode(samples: AsyncIterable<NodeMetrics>): Promise<ReadonlyMap<string, Usage>> {
  const usages = new Map<string, Usage>();
  for await (const { metadata, usage } of samples) {
    usages.set(metadata.name, { cpu: measured(usage?.cpu), memory: measured(usage?.memory) });
  }
  return usages;
}

function measured(quantity: unknown): Nanos | undefined {
  const amount = typeof quantity === "string" ? parseQuantity(quantity) : undefined;
  return amount !== undefined && amount >= 0n ? amount : undefined;
}

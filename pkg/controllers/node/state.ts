import { z } from "zod";
import type { NodeIdentity } from "../../cloudprovider/instances.ts";
import type { Node } from "../../kube/objects.ts";
import { readStored } from "../../runtime/stored.ts";

export const UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized";
export const UNMANAGED_LABEL = "berth-ccm.dev/unmanaged";
/** On a Node without a providerID: the server that berth found under its name. */
export const INSTANCE_RECORD = "berth-ccm.dev/instance";

/** The UID keeps a record that was copied to another Node from speaking for it. */
const recordSchema = z.object({ version: z.literal(1), nodeUID: z.string(), providerID: z.string().min(1) });

export const hasTaint = (node: Node, key: string): boolean =>
  node.spec.taints?.some((taint) => taint.key === key) ?? false;

export const isInitialized = (node: Node): boolean => !hasTaint(node, UNINITIALIZED_TAINT);

export const isReady = (node: Node): boolean =>
  node.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;

/** Any value of the label but `false` keeps berth away, so that a slip errs on the side of doing nothing. */
export const isManaged = (node: Node): boolean => (node.metadata.labels?.[UNMANAGED_LABEL] ?? "false") === "false";

export const identityOf = (node: Node): NodeIdentity => ({
  name: node.metadata.name,
  providerID: node.spec.providerID || undefined,
});

export function formatRecord(node: Node, providerID: string): string {
  const record: z.infer<typeof recordSchema> = { version: 1, nodeUID: node.metadata.uid, providerID };
  return JSON.stringify(record);
}

/** The server that the Node is known to have had: its providerID, or else what berth recorded on it. */
export function knownProviderID(node: Node): string | undefined {
  if (node.spec.providerID) return node.spec.providerID;
  const record = readStored(recordSchema, node.metadata.annotations?.[INSTANCE_RECORD]);
  return record && record.nodeUID === node.metadata.uid ? record.providerID : undefined;
}

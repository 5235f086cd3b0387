import type { Instance, InstanceDetails, Lookup } from "../../cloudprovider/instances.ts";
import type { NodeSyncConfig } from "../../config/berth/node-sync.ts";
import type { Node, NodeAddress } from "../../kube/objects.ts";
import { planSync } from "../nodesync/plan.ts";
import { planAddresses } from "./addresses.ts";
import { type Problem, unmatched } from "./problems.ts";
import { formatRecord, INSTANCE_RECORD, knownProviderID, UNINITIALIZED_TAINT } from "./state.ts";
import type { NodeEdit } from "./writer.ts";

const LABELS = [
  { fact: "instanceType", stable: "node.kubernetes.io/instance-type", beta: "beta.kubernetes.io/instance-type" },
  { fact: "zone", stable: "topology.kubernetes.io/zone", beta: "failure-domain.beta.kubernetes.io/zone" },
  { fact: "region", stable: "topology.kubernetes.io/region", beta: "failure-domain.beta.kubernetes.io/region" },
] as const;

type Reading =
  | { readonly instance: InstanceDetails; readonly addresses?: readonly NodeAddress[]; readonly problem?: undefined }
  | { readonly instance?: InstanceDetails; readonly addresses?: undefined; readonly problem: Problem };

/** What the cloud's answer means for a Node's addresses. With a problem, or if they are right, they stay. */
export function planFromLookup(node: Node, lookup: Lookup<InstanceDetails>): Reading {
  if (lookup.kind !== "found") return { problem: unmatched(node, lookup) };
  const { instance } = lookup;
  const plan = planAddresses(node, instance.addresses);
  if (plan.kind === "invalid") return { instance, problem: plan.problem };
  return plan.kind === "set" ? { instance, addresses: plan.addresses } : { instance };
}

/** The one write that opens a Node to pods, so that no pod is scheduled ahead of its labels and taints. */
export function planInitialization(node: Node, instance: InstanceDetails, sync?: NodeSyncConfig): NodeEdit {
  const labels = LABELS.flatMap(({ fact, stable, beta }) => {
    const value = instance[fact];
    return value ? [stable, beta].map((key) => [key, value] as const) : [];
  });
  const synced = sync?.enabled && instance.entries ? planSync(node, instance.entries, sync).edit : undefined;
  return {
    ...synced,
    providerID: node.spec.providerID || instance.providerID,
    labels: { ...synced?.labels, ...Object.fromEntries(labels) },
    taints: (synced?.taints ?? node.spec.taints ?? []).filter(({ key }) => key !== UNINITIALIZED_TAINT),
  };
}

/** Stable labels that are missing or differ from their beta twins, with the twins' values. */
export function laggingLabels({ metadata: { labels = {} } }: Node): Record<string, string> {
  return Object.fromEntries(
    LABELS.flatMap(({ stable, beta }) => {
      const value = labels[beta];
      return value === undefined || value === labels[stable] ? [] : [[stable, value] as const];
    }),
  );
}

/**
 * What an initialised Node lacks, if anything. It gets no providerID, which could never be corrected, and no fresh
 * labels, which volumes and running pods may depend on.
 */
export function planUpkeep(node: Node, instance: Instance | undefined): NodeEdit | undefined {
  const labels = laggingLabels(node);
  if (instance && !node.spec.providerID && knownProviderID(node) !== instance.providerID) {
    return { labels, annotations: { [INSTANCE_RECORD]: formatRecord(node, instance.providerID) } };
  }
  return Object.keys(labels).length > 0 ? { labels } : undefined;
}

/** The names and limits of berth's custom resources. Loads no schema, so that a small program stays small. */
import type { Resource } from "../kube/resources.ts";
import type { InterfacePolicy } from "./interface-policy.ts";
import type { NodeInterfaceSet } from "./node-interface-set.ts";
import type { NodeNetworkConfig } from "./node-network-config.ts";

export const apiVersion = "berth-ccm.dev/v1alpha1";

export const interfacePolicies: Resource<InterfacePolicy> = {
  apiVersion,
  kind: "InterfacePolicy",
  plural: "interfacepolicies",
};

export const nodeInterfaceSets: Resource<NodeInterfaceSet> = {
  apiVersion,
  kind: "NodeInterfaceSet",
  plural: "nodeinterfacesets",
};

export const nodeNetworkConfigs: Resource<NodeNetworkConfig> = {
  apiVersion,
  kind: "NodeNetworkConfig",
  plural: "nodenetworkconfigs",
};

/** Keeps a policy or a set until its ports are released. */
export const interfacesFinalizer = "berth-ccm.dev/interfaces";

/** The two writers of a set's status. */
export const fieldManagers = { controller: "berth-ccm", agent: "berth-node" } as const;

/** The API server refuses a write that exceeds one of these, so a writer cuts its text to fit. */
export const limits = {
  slotsPerNode: 256,
  podIPs: 1024,
  reason: 128,
  message: 1024,
  conditionMessage: 32_768,
} as const;

/** Into how many shares an RDMA device is divided if its entry does not say. A VFIO device is never divided. */
export const defaultRdmaShares = 200;

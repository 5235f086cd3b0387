import type { Cluster } from "../../cloudprovider/provider.ts";

/**
 * What makes a Neutron resource this cluster's. It goes in the description, which, unlike a tag, is stored by the very
 * call that creates the resource. The `v1` is the format's version.
 */
export const ownerMark = (cluster: Cluster, use: "gateway"): string =>
  `[berth-ccm.dev/v1 ${use} ${encodeURIComponent(cluster.id)}]`;

import type { Cluster } from "../../cloudprovider/provider.ts";

/** `kept`: made by berth, but no longer berth's to delete. */
export type Use = "gateway" | "octavia" | "kept";

const MARK = /\[berth-ccm\.dev\/[^\]]*\]/;

/**
 * What makes a Neutron resource this cluster's. It goes in the description, which, unlike a tag, is stored by the very
 * call that creates the resource. The `v1` is the format's version.
 */
export const ownerMark = (cluster: Cluster, use: Use): string =>
  `[berth-ccm.dev/v1 ${use} ${encodeURIComponent(cluster.id)}]`;

/** The mark in a description, whichever cluster or version of berth put it there. */
export const markIn = (description: string): string | undefined => MARK.exec(description)?.[0];

/** The description with that mark in place of its own. */
export const remarked = (description: string, mark: string): string => description.replace(MARK, () => mark);

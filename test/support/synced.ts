import type { Cloud } from "./cloud.ts";

export const SYNCED = "berth-ccm.dev/synced";

/** Replaces all of a server's metadata and tags. */
export async function describeServer(cloud: Cloud, id: string, metadata: object, tags: string[] = []) {
  await cloud.must("nova", "PUT", `/servers/${id}/metadata`, { metadata });
  await cloud.must("nova", "PUT", `/servers/${id}/tags`, { tags }, { "openstack-api-version": "compute 2.26" });
}

const isCustom = (key: string) => !/kubernetes\.io\//.test(key);
const custom = (values = {}) => Object.fromEntries(Object.entries(values).filter(([key]) => isCustom(key)));

/** A Node's labels, annotations and taints, without Kubernetes' own. */
export function shownOn({ metadata, spec }) {
  const { [SYNCED]: record, ...annotations } = custom(metadata.annotations);
  return {
    labels: custom(metadata.labels),
    annotations,
    taints: (spec.taints ?? []).filter(({ key }) => isCustom(key)),
    record: record && JSON.parse(record),
  };
}

export const BARE = { labels: {}, annotations: {}, taints: [], record: undefined };

import type { Condition, ConfigMap, Event, KubeObject, Lease, Node, Ref, Service } from "./objects.ts";

/** Where a kind lives in the API, and how much of each object berth keeps. */
export interface Resource<T extends KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  /** Its requests never queue behind others. */
  readonly urgent?: true;
  /** Creating one asks a question and stores nothing, so it is no write. */
  readonly review?: true;
  /** Narrows every list and watch. An object that stops matching is reported as deleted. */
  readonly only?: { readonly labelSelector?: string; readonly fieldSelector?: string };
  /** Drops what no controller reads. Sending the result back whole would erase the rest, so patch such a kind. */
  trim?(object: T): T;
}

/** A kind that loses nothing on reading, and so can be replaced whole. */
export type WholeResource<T extends KubeObject> = Resource<T> & { readonly whole: true };

/** berth's own conditions stay whole, so that it can tell whether one needs writing. */
function trimCondition(condition: Condition): Condition {
  const { type, status, reason } = condition;
  return type.startsWith("berth-ccm.dev/") ? condition : { type, status, reason };
}

export const nodes: Resource<Node> = {
  apiVersion: "v1",
  kind: "Node",
  plural: "nodes",
  trim: ({ status: { addresses, allocatable, conditions }, ...node }) => ({
    ...node,
    status: {
      addresses,
      allocatable: allocatable && { cpu: allocatable.cpu, memory: allocatable.memory, pods: allocatable.pods },
      conditions: conditions?.map(trimCondition),
    },
  }),
};

export const services: WholeResource<Service> = { apiVersion: "v1", kind: "Service", plural: "services", whole: true };

export const namespaces: Resource<KubeObject> = { apiVersion: "v1", kind: "Namespace", plural: "namespaces" };

export const events: WholeResource<Event> = { apiVersion: "v1", kind: "Event", plural: "events", whole: true };

export const configMaps: WholeResource<ConfigMap> = {
  apiVersion: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  whole: true,
};

export const leases: WholeResource<Lease> = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  urgent: true,
  whole: true,
};

/** `namespace/name`, or the name alone for a kind without namespaces. */
export function keyOf({ metadata: { namespace, name } }: { readonly metadata: Ref }): string {
  return namespace === undefined ? name : `${namespace}/${name}`;
}

/** Names the object among the `ownerReferences` of another. */
export const asOwner = ({ apiVersion, kind, metadata: { name, uid } }: KubeObject) => ({ apiVersion, kind, name, uid });

/** The path of an object, of a namespace's objects if there is no name, or of all objects if there is neither. */
export function pathOf({ apiVersion, plural }: Resource<KubeObject>, { namespace, name }: Partial<Ref> = {}): string {
  return [
    apiVersion.includes("/") ? "apis" : "api",
    apiVersion,
    ...(namespace === undefined ? [] : ["namespaces", encodeURIComponent(namespace)]),
    plural,
    ...(name === undefined ? [] : [encodeURIComponent(name)]),
  ].join("/");
}

/**
 * Gives an object one shape whether it was listed (list items name no kind), watched or written. The API server has
 * validated it against its schema, so it is not checked again.
 */
export function decode<T extends KubeObject>(resource: Resource<T>, json: unknown): T {
  const sent = json as T & { readonly metadata: { readonly managedFields?: unknown } };
  const { managedFields: _, ...metadata } = sent.metadata;
  const object = { ...sent, apiVersion: resource.apiVersion, kind: resource.kind, metadata };
  return resource.trim?.(object) ?? object;
}

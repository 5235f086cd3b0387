import { everything } from "./cloud.ts";
import { nameOf, type Service } from "./objects.ts";
import type { ApiObject, ClusterState, Delivery, Resource, State } from "./state.ts";

/** A thing that two runs should agree on. */
export interface Item {
  readonly kind: string;
  readonly fields: Readonly<Record<string, unknown>>;
}

const KINDS = ["Service", "Node", "InterfacePolicy", "NodeInterfaceSet", "NodeNetworkConfig"];

/** Fields, at any depth, that tell when or after how many tries something came about. */
const HISTORY =
  /^(created(_at)?|updated(_at)?|revision_number|standard_attr_id|operating_status|observedGeneration|last\w+Time|releasingSince|timeAdded|message|port_details|dns_assignment|binding:vif_\w+)$/;

/** Some annotations hold JSON, whose lists have no order either. */
function parsed(text: string): unknown {
  try {
    return text.startsWith("{") ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function timeless(given: unknown): unknown {
  const value = typeof given === "string" ? parsed(given) : given;
  if (Array.isArray(value)) return value.map(timeless);
  if (typeof value !== "object" || value === null) return value;
  const kept = Object.entries(value).filter(([key, field]) => field !== undefined && !HISTORY.test(key));
  return Object.fromEntries(kept.map(([key, field]) => [key, timeless(field)]));
}

const item = (kind: string, fields: object): Item => ({ kind, fields: timeless(fields) as Item["fields"] });

function ofObject(object: ApiObject): object {
  const { uid, labels = {}, annotations = {}, finalizers = [], deletionTimestamp } = object.metadata;
  // The API server chooses much of a Service's spec, and berth none of it.
  const spec = object.kind === "Service" ? (object as Service).spec?.ports : object.spec;
  return { uid, labels, annotations, finalizers, deleting: deletionTimestamp !== undefined, spec, ...object.status };
}

/** A server is berth's to read only, and a port's status follows the network's agents. */
const ofResource = ({ status: _status, ...fields }: Resource): object => fields;

/** What a sink has learnt of each Node. It may miss a flap, but not a Node's coming, its going or its last state. */
function ofDeliveries(events: readonly Delivery[]): object {
  const told = new Map<string, string[]>();
  for (const { type, subject } of new Map(events.map((event) => [event.id, event])).values()) {
    const word = /\.node\.(\w+)$/.exec(type)?.[1];
    if (!word || !subject) continue;
    const lasting = (told.get(subject) ?? []).filter((each) => ["initialized", "deleted"].includes(each));
    told.set(subject, [...lasting, word === "shutdown" ? "down" : word]);
  }
  return Object.fromEntries([...told].map(([subject, words]) => [subject, words.join(", ")]));
}

function ofCluster({ objects, tables, deliveries }: ClusterState, index: number): Item[] {
  const where = `in cluster ${index + 1}`;
  return [
    ...objects
      .filter(({ kind }) => KINDS.includes(kind))
      .map((each) => item(`${nameOf(each)} ${where}`, ofObject(each))),
    ...Object.values(tables).flatMap((table = [], gateway) =>
      table.map((forward) => item(`forward of gateway ${gateway + 1} ${where}`, forward)),
    ),
    ...Object.values(deliveries).map((events, sink) => item(`sink ${sink + 1} ${where}`, ofDeliveries(events))),
  ];
}

/** A state without its history. Clusters, gateways and sinks go by the order in which they were first read. */
export function outline({ cloud, clusters }: State): Item[] {
  return [
    ...everything(cloud).map(([collection, resource]) =>
      item(collection, collection === "servers" ? { id: resource.id, name: resource.name } : ofResource(resource)),
    ),
    ...Object.values(clusters).flatMap(ofCluster),
  ];
}

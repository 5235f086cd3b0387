import type { NodeEventType, SinkConfig } from "../../config/berth/notifications.ts";
import type { Node } from "../../kube/objects.ts";
import { selects } from "../../kube/selector.ts";
import { type CloudEvent, cloudEvent } from "../../webhook/event.ts";
import { SHUTDOWN_TAINT } from "../lifecycle/plan.ts";
import { hasTaint, isInitialized, isReady, knownProviderID } from "../node/state.ts";
import { type Entry, LONGEST } from "./entry.ts";

export type Subscription = Pick<SinkConfig, "events" | "nodeSelector">;

/** What is known at one moment of the Node that bears a name. */
export interface Sighting {
  readonly node: Node | undefined;
  /** It has not been Ready for `downAfter`. */
  readonly overdue: boolean;
  readonly serverStatus?: string | undefined;
  readonly nowMs: number;
}

type Told = NonNullable<Entry["told"]>;

const NOTHING: Told = { initialized: false, ready: false, shutdown: false };
const CONTROL_PLANE_LABELS = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

const bounded = (text: string | undefined, longest: number): string | undefined =>
  text && Buffer.byteLength(JSON.stringify(text)) <= longest + '""'.length ? text : undefined;

const isShutDown = (node: Node): boolean => !isReady(node) && hasTaint(node, SHUTDOWN_TAINT);

function factsOf(node: Node) {
  const { name, uid, labels = {} } = node.metadata;
  const internalIP = node.status.addresses?.find(({ type }) => type === "InternalIP")?.address;
  return {
    name,
    uid,
    providerID: bounded(knownProviderID(node), LONGEST.providerID),
    internalIP: bounded(internalIP, LONGEST.internalIP),
    controlPlane: CONTROL_PLANE_LABELS.some((label) => Object.hasOwn(labels, label)),
  };
}

/** The entry of a new ledger, which takes the Node's present state as told. */
export function firstEntry(node: Node, { nodeSelector }: Subscription): Entry | undefined {
  if (!selects(nodeSelector, node.metadata.labels)) return undefined;
  const told = { initialized: isInitialized(node), ready: isReady(node), shutdown: isShutDown(node) };
  return { ...factsOf(node), sequence: 0, told };
}

function nextChange(told: Told, node: Node, overdue: boolean): readonly [NodeEventType, Told] | undefined {
  if (!told.initialized && isInitialized(node)) return ["node.initialized", { ...told, initialized: true }];
  // A server that is back within `downAfter` was never down, but the last word on it must not stay `shutdown`.
  if (isReady(node))
    return told.ready && !told.shutdown ? undefined : ["node.ready", { ...told, ready: true, shutdown: false }];
  if (told.ready && overdue) return ["node.down", { ...told, ready: false }];
  return !told.shutdown && isShutDown(node) ? ["node.shutdown", { ...told, shutdown: true }] : undefined;
}

function withEvent(entry: Entry, type: NodeEventType, { node, nowMs, serverStatus }: Sighting): Entry {
  const reason = node?.status.conditions?.find((condition) => condition.type === "Ready")?.reason;
  const pending = {
    type,
    timeMs: nowMs,
    reason: bounded(reason, LONGEST.reason),
    serverStatus: bounded(serverStatus, LONGEST.serverStatus),
  };
  return { ...entry, sequence: entry.sequence + 1, pending };
}

/**
 * The entry that follows. While an event is pending nothing does, so flaps during a sink's outage collapse. A change
 * of a type that the sink does not take counts as told.
 */
export function advance(entry: Entry | undefined, sighting: Sighting, sink: Subscription): Entry | undefined {
  const { node, overdue, nowMs } = sighting;
  if (entry?.pending) return entry;
  if (entry && entry.uid !== node?.metadata.uid) {
    if (!entry.told || !sink.events.includes("node.deleted")) return advance(undefined, sighting, sink);
    return withEvent(entry, "node.deleted", { node: undefined, overdue, nowMs });
  }
  if (!node) return undefined;
  const known = { ...factsOf(node), sequence: entry?.sequence ?? 0 };
  // The sequence is kept, so that no ID is used twice if the Node matches again.
  if (!selects(sink.nodeSelector, node.metadata.labels)) return entry && known;
  const change = nextChange(entry?.told ?? NOTHING, node, overdue);
  if (!change) return entry && { ...known, told: entry.told };
  const [type, told] = change;
  const changed = { ...known, told };
  return sink.events.includes(type) ? withEvent(changed, type, sighting) : advance(changed, sighting, sink);
}

/** The entry once its pending event is accepted. */
export const afterDelivery = ({ pending, ...entry }: Entry): Entry | undefined =>
  pending?.type === "node.deleted" ? undefined : entry;

/** The events that a sink would get, in order, if the Node stayed as it is. */
export function eventsAhead(first: Entry | undefined, node: Node | undefined, sink: Subscription): NodeEventType[] {
  const types: NodeEventType[] = [];
  let entry = first;
  for (const overdue of [false, true]) {
    const sighting = { node, overdue, nowMs: 0 };
    for (
      entry = advance(entry, sighting, sink);
      entry?.pending;
      entry = advance(afterDelivery(entry), sighting, sink)
    ) {
      types.push(entry.pending.type);
    }
  }
  return types;
}

export function pendingEvent(entry: Entry, cluster: string): CloudEvent | undefined {
  const { name, uid, providerID, internalIP, controlPlane, sequence, pending } = entry;
  if (!pending) return undefined;
  const { type, timeMs, reason, serverStatus } = pending;
  const alarm = controlPlane ? "critical" : "warning";
  const severity = type === "node.down" ? alarm : "info";
  const data = { node: name, providerID, internalIP, controlPlane, severity, reason, serverStatus, sequence };
  return cloudEvent({ id: `${uid}-${sequence}`, cluster, type, subject: name, timeMs, data });
}

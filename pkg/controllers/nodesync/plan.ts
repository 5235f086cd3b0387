import type { NodeEntry } from "../../cloudprovider/instances.ts";
import type { GuardPolicy } from "../../config/berth/node-sync.ts";
import type { Node, Taint } from "../../kube/objects.ts";
import type { Problem } from "../node/problems.ts";
import type { NodeEdit } from "../node/writer.ts";
import { admit } from "./admit.ts";
import type { Slot } from "./guard.ts";
import { formatOwned, readOwned, SYNCED_RECORD, slotOf, taintID, taintValues } from "./record.ts";

export interface SyncPlan {
  /** The changes together with their record. Undefined when the Node is as it should be. */
  readonly edit: NodeEdit | undefined;
  readonly problems: readonly Problem[];
}

type Values = Readonly<Record<string, string>>;
/** Null removes. */
type Changes = Record<string, string | null>;

/** Brings a Node to `entries`, which must be the cloud's whole answer: what they leave out is removed, if berth set it. */
export function planSync(node: Node, entries: readonly NodeEntry[], policy: GuardPolicy): SyncPlan {
  const wanted = admit(entries, policy);
  const { owned, problem } = readOwned(node, policy);
  const problems: Problem[] = wanted.rejections.map(({ reason, message }) => ({ reason, message }));
  if (problem) problems.push(problem);

  function settle(kind: Slot["kind"], goal: Values, present: Values): { changes: Changes; owns: string[] } {
    const changes: Changes = {};
    const owns: string[] = [];
    const ownedBefore = new Set(owned[kind]);
    for (const [id, value] of Object.entries(goal)) {
      if (ownedBefore.has(id) || present[id] === undefined) {
        owns.push(id);
        if (present[id] !== value) changes[id] = value;
      } else if (present[id] !== value) problems.push(conflict(kind, id, value));
    }
    // A slip in an entry must not cost the Node what the entry gave it before.
    const held = new Set(wanted.rejections.filter((each) => each.kind === kind).map(({ key }) => key));
    for (const id of ownedBefore) {
      if (goal[id] !== undefined) continue;
      if (held.has(slotOf(kind, id).key)) owns.push(id);
      else if (present[id] !== undefined) changes[id] = null;
    }
    return { changes, owns };
  }

  const { labels = {}, annotations = {} } = node.metadata;
  const { taints = [] } = node.spec;
  const label = settle("label", wanted.labels, labels);
  const annotation = settle("annotation", wanted.annotations, annotations);
  const taint = settle("taint", taintValues(wanted.taints), taintValues(taints));
  const record = formatOwned({ label: label.owns, annotation: annotation.owns, taint: taint.owns });
  if (record !== annotations[SYNCED_RECORD]) annotation.changes[SYNCED_RECORD] = record ?? null;

  const edit: NodeEdit = {
    ...(hasAny(label.changes) && { labels: label.changes }),
    ...(hasAny(annotation.changes) && { annotations: annotation.changes }),
    ...(hasAny(taint.changes) && { taints: editTaints(taints, wanted.taints, taint.changes) }),
  };
  return { edit: hasAny(edit) ? edit : undefined, problems };
}

const hasAny = (fields: object): boolean => Object.keys(fields).length > 0;

/** Those that stay keep their place and their `timeAdded`; new ones follow, sorted. */
function editTaints(present: readonly Taint[], wanted: readonly Taint[], changes: Changes): Taint[] {
  const kept = present.flatMap((taint) => {
    const value = changes[taintID(taint)];
    if (value === undefined) return [taint];
    return value === null ? [] : [{ ...taint, value }];
  });
  const before = new Set(present.map(taintID));
  const added = wanted.filter((taint) => !before.has(taintID(taint)));
  return [...kept, ...added.sort((a, b) => (taintID(a) < taintID(b) ? -1 : 1))];
}

const conflict = (kind: Slot["kind"], id: string, value: string): Problem => ({
  reason: "SyncConflict",
  message: `The server asks for the ${kind} ${id} to be ${JSON.stringify(value)}, but something else has set it otherwise, so it stays. Remove it from the Node to have it synced.`,
});

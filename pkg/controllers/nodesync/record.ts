import { z } from "zod";
import type { GuardPolicy } from "../../config/berth/node-sync.ts";
import type { Node, Taint } from "../../kube/objects.ts";
import { readStored } from "../../runtime/stored.ts";
import type { Problem } from "../node/problems.ts";
import { isQualifiedKey, refusal, type Slot } from "./guard.ts";

/** On a Node: what sync has set there, and so may change and remove. */
export const SYNCED_RECORD = "berth-ccm.dev/synced";

const ids = z.array(z.string()).default([]);
const recordSchema = z.object({ version: z.literal(1).default(1), labels: ids, annotations: ids, taints: ids });

/** Keys, and for taints `key:effect`. */
export type Owned = Readonly<Record<Slot["kind"], readonly string[]>>;

const NOTHING: Owned = { label: [], annotation: [], taint: [] };
/** A record can be as long as its writer likes. */
const LONGEST_QUOTE = 400;

export const taintID = ({ key, effect }: Pick<Slot, "key" | "effect">): string => `${key}:${effect}`;

export const taintValues = (taints: readonly Taint[] = []): Readonly<Record<string, string>> =>
  Object.fromEntries(taints.map((taint) => [taintID(taint), taint.value ?? ""]));

export function slotOf(kind: Slot["kind"], id: string): Slot {
  const [key = "", effect] = kind === "taint" ? id.split(":") : [id];
  return { kind, key, effect };
}

/** Undefined when nothing is owned. */
export function formatOwned({ label, annotation, taint }: Owned): string | undefined {
  if (label.length + annotation.length + taint.length === 0) return undefined;
  const record: z.infer<typeof recordSchema> = {
    version: 1,
    labels: [...label].sort(),
    annotations: [...annotation].sort(),
    taints: [...taint].sort(),
  };
  return JSON.stringify(record);
}

/** A kubelet can write its own Node's record, so the record counts only as far as the guard agrees. */
export function readOwned(node: Node, policy: GuardPolicy): { readonly owned: Owned; readonly problem?: Problem } {
  const text = node.metadata.annotations?.[SYNCED_RECORD];
  if (text === undefined) return { owned: NOTHING };
  const record = readStored(recordSchema, text);
  if (!record) {
    const message = `The annotation ${SYNCED_RECORD} is unreadable, so berth disowns what it set earlier. Remove those labels, annotations and taints to have them synced again.`;
    return { owned: NOTHING, problem: { reason: "SyncInvalid", message } };
  }
  const refused: string[] = [];
  const passing = (kind: Slot["kind"], listed: readonly string[]): string[] =>
    listed.filter((id) => {
      const slot = slotOf(kind, id);
      const passes = isQualifiedKey(slot.key) && refusal(slot, policy, true) === undefined;
      if (!passes) refused.push(`${kind} ${JSON.stringify(id)}`);
      return passes;
    });
  const owned = {
    label: passing("label", record.labels),
    annotation: passing("annotation", record.annotations),
    taint: passing("taint", record.taints),
  };
  if (refused.length === 0) return { owned };
  const message = `The annotation ${SYNCED_RECORD} names what nodeSync does not allow, so berth leaves that as it is and disowns it: ${refused.join(", ").slice(0, LONGEST_QUOTE)}`;
  return { owned, problem: { reason: "SyncRefused", message } };
}

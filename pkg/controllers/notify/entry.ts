import { createHash } from "node:crypto";
import { z } from "zod";
import { NODE_EVENTS } from "../../config/berth/notifications.ts";
import { parseJSON } from "../../runtime/json.ts";

const VERSION = 1;

/** Part of the format: another count would look for a Node in another ConfigMap. */
export const SHARDS = 16;

/** Kubernetes does not bound these texts. A longer one is left out, so that no Node can fill a ConfigMap. */
export const LONGEST = { providerID: 512, internalIP: 45, reason: 128, serverStatus: 32 };

const entrySchema = z.object({
  name: z.string(),
  uid: z.string(),
  providerID: z.string().optional(),
  internalIP: z.string().optional(),
  controlPlane: z.boolean(),
  /** Of the last event recorded. */
  sequence: z.int().nonnegative(),
  /** Absent while the Node is outside the sink's selector. */
  told: z.object({ initialized: z.boolean(), ready: z.boolean(), shutdown: z.boolean() }).optional(),
  /** The event with `sequence`, until the sink has accepted it. */
  pending: z
    .object({
      type: z.enum(NODE_EVENTS),
      timeMs: z.int().min(0).max(8.64e15),
      reason: z.string().optional(),
      serverStatus: z.string().optional(),
    })
    .optional(),
});

/** What one sink knows of one Node. It holds all of a pending event, so that a new leader sends the same one. */
export type Entry = Readonly<z.infer<typeof entrySchema>>;

/** By name and not by UID, so that a Node's `deleted` goes out before anything about its successor. */
export const shardOf = (name: string): number => createHash("sha256").update(name).digest().readUInt8(0) % SHARDS;

export const formatShard = (entries: Iterable<Entry>): string =>
  JSON.stringify({ version: VERSION, nodes: [...entries] });

export type ParsedShard =
  | { readonly kind: "read"; readonly entries: readonly Entry[] }
  | { readonly kind: "unusable"; readonly reason: string };

export function parseShard(text = ""): ParsedShard {
  const json = parseJSON(text);
  if (json === undefined) return { kind: "unusable", reason: "it holds no JSON" };
  const version = z.object({ version: z.number() }).safeParse(json).data?.version;
  if (version !== undefined && version > VERSION)
    return { kind: "unusable", reason: `a newer berth wrote it, in version ${version} of the format` };
  const shard = z.object({ version: z.literal(VERSION), nodes: z.array(entrySchema) }).safeParse(json);
  if (shard.success) return { kind: "read", entries: shard.data.nodes };
  return { kind: "unusable", reason: `it is malformed at "${shard.error.issues[0]?.path.join(".")}"` };
}

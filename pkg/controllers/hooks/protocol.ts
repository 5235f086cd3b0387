import { z } from "zod";
import type { HookPoint } from "../../config/berth/hooks.ts";
import type { Node, Taint } from "../../kube/objects.ts";
import { parseJSON } from "../../runtime/json.ts";

export const EVENT_TYPES: Readonly<Record<HookPoint, string>> = {
  beforeInitialize: "hook.before-initialize",
  beforeDelete: "hook.before-delete",
};

/** A Node as hooks see it. Before initialisation, that is as it is about to be. */
export interface Subject {
  readonly node: Node;
  readonly providerID: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
}

/** What an answer wants on the Node. Neither Kubernetes' rules nor the guard have been applied. */
export interface Additions {
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly { readonly key: string; readonly value: string; readonly effect: string }[];
}

export type Answer =
  | { readonly kind: "allow"; readonly additions: Additions }
  /** `reason` is the hook's own text: pass it through `printable`. */
  | { readonly kind: "defer"; readonly reason: string; readonly retryAfterMs: number }
  /** `reason` quotes nothing of the answer. */
  | { readonly kind: "error"; readonly reason: string; readonly retryAfterMs?: number | undefined };

export const RETRY_AFTER = { minMs: 1000, maxMs: 3_600_000 };
const MOST_ADDITIONS = 64;

export function requestData(hook: string, attempt: number, { node, providerID, labels, taints }: Subject): object {
  const { name, uid } = node.metadata;
  const { addresses = [] } = node.status;
  return { version: 1, hook, attempt, node: name, uid, providerID, labels, taints, addresses };
}

const version = z.literal(1);
const allow = z.strictObject({ version, decision: z.literal("allow") });
const defer = z.strictObject({
  version,
  decision: z.literal("defer"),
  reason: z.string().trim().min(1),
  retryAfterSeconds: z.number().nonnegative().default(30),
});
const allowAndAdd = allow.extend({
  labels: z
    .record(z.string(), z.string())
    .refine((labels) => Object.keys(labels).length <= MOST_ADDITIONS)
    .optional(),
  taints: z
    .array(z.strictObject({ key: z.string(), value: z.string().default(""), effect: z.string() }))
    .max(MOST_ADDITIONS)
    .optional(),
});

const ANSWERS: Readonly<Record<HookPoint, z.ZodType<z.output<typeof allowAndAdd | typeof defer>>>> = {
  beforeInitialize: z.discriminatedUnion("decision", [allowAndAdd, defer]),
  beforeDelete: z.discriminatedUnion("decision", [allow, defer]),
};

const EXPECTED: Readonly<Record<string, string>> = {
  version: "1",
  decision: '"allow" or "defer"',
  reason: "text that is not empty",
  retryAfterSeconds: "a number that is not negative",
  labels: `an object of at most ${MOST_ADDITIONS} strings`,
  taints: `a list of at most ${MOST_ADDITIONS} objects with key, effect and perhaps value`,
};

/** Strict, because a misspelt `taints` would otherwise open a Node without them. */
export function parseAnswer(point: HookPoint, body: string): Answer {
  const parsed = ANSWERS[point].safeParse(parseJSON(body));
  if (!parsed.success) {
    return { kind: "error", reason: [...new Set(parsed.error.issues.map(describeIssue))].join("; ") };
  }
  const answer = parsed.data;
  if (answer.decision === "allow") {
    return { kind: "allow", additions: { labels: answer.labels ?? {}, taints: answer.taints ?? [] } };
  }
  const retryAfterMs = Math.min(Math.max(answer.retryAfterSeconds * 1000, RETRY_AFTER.minMs), RETRY_AFTER.maxMs);
  return { kind: "defer", reason: answer.reason, retryAfterMs };
}

function describeIssue({ code, path: [field] }: z.core.$ZodIssue): string {
  if (typeof field === "string") return `the answer's ${field} must be ${EXPECTED[field]}`;
  return code === "unrecognized_keys"
    ? "the answer has a field that is unknown, or does not go with this hook and decision"
    : "the answer is not a JSON object";
}

/**
 * A hook's text as one short line that cannot steer a terminal. A receiver may echo the URL that it was called at, so
 * that URL's path and query are left out.
 */
export function printable(text: string, url: string, longest = 256): string {
  const { pathname, search, searchParams } = new URL(url);
  // Tokens are long, and hiding every short word of a path would garble the text.
  const tokens = [...pathname.split("/"), ...searchParams.values()].filter((part) => part.length >= 12);
  const hidden = [search, pathname, ...tokens].filter((part) => part.length > 1);
  const line = hidden.reduce((rest, part) => rest.replaceAll(part, "…"), text.replace(/[\p{C}\s]+/gu, " ").trim());
  const characters = Array.from(line);
  return characters.length > longest ? `${characters.slice(0, longest).join("")}…` : line;
}

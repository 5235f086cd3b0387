import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../../../cloudprovider/forecast.ts";
import { markIn } from "../../marks.ts";
import { type Edit, isNew } from "./draft.ts";

/** How to speak of one kind of resource. */
export interface Wording<T> {
  readonly kind: string;
  /** What it is, in a few words. */
  readonly about: (item: T) => string;
  /** What to look it up by, if not its ID. */
  readonly name?: (item: T) => string;
  /** Whether it bears berth's mark. To gain that is to be adopted. */
  readonly isMarked?: (item: T) => boolean;
  /** The fields that are told elsewhere. */
  readonly except?: readonly string[];
}

const shown = (value: unknown): string => JSON.stringify(value ?? null).replaceAll(/"new-[\da-f-]{36}"/g, "(new)");

/** Those of one list that the other lacks. */
export const only = <T>(some: readonly T[], others: readonly T[]): T[] => some.filter((one) => !others.includes(one));

/** Such as `delay: 5 → 10`. Tags and descriptions are long, and are told by what they gain and lose. */
function difference(field: string, old: unknown, now: unknown): string {
  if (field === "tags" && Array.isArray(old) && Array.isArray(now)) {
    const signed = [...only(now, old).map((tag) => `+${shown(tag)}`), ...only(old, now).map((tag) => `-${shown(tag)}`)];
    return `tags: ${signed.join(" ")}`;
  }
  const [had, has] = [old, now].map((text) => (field === "description" ? markIn(String(text)) : undefined));
  if (has && !had) return `description: +${shown(has)}`;
  return `${field}: ${shown(old)} → ${shown(now)}`;
}

function differences(before: object, after: object, except: readonly string[] = []): string[] {
  const [old, now] = [
    new Map<string, unknown>(Object.entries(before)),
    new Map<string, unknown>(Object.entries(after)),
  ];
  return [...new Set([...old.keys(), ...now.keys()])]
    .filter((field) => !except.includes(field) && !isDeepStrictEqual(old.get(field), now.get(field)))
    .map((field) => difference(field, old.get(field), now.get(field)));
}

/** Nothing, if it ends as it began. */
export function told<T extends object>({ id, before, after }: Edit<T>, wording: Wording<T>): Change[] {
  const { kind, about, isMarked, except } = wording;
  const item = after ?? before;
  if (!item || before === after) return [];
  const name = isNew(id) ? "" : (wording.name?.(item) ?? id);
  if (!before || !after) return [{ action: after ? "create" : "delete", kind, name, detail: about(item) }];
  const fields = differences(before, after, except);
  if (fields.length === 0) return [];
  const action = isMarked?.(after) && !isMarked(before) ? "adopt" : "change";
  return [{ action, kind, name, detail: [about(before), ...fields].filter(Boolean).join("; ") }];
}

/** Pairs the two lists by ID. */
export function editsBetween<T extends { readonly id: string }>(
  before: readonly T[] = [],
  after: readonly T[] = [],
): Edit<T>[] {
  const [old, now] = [new Map(before.map((one) => [one.id, one])), new Map(after.map((one) => [one.id, one]))];
  return [...new Set([...old.keys(), ...now.keys()])].map((id) => ({ id, before: old.get(id), after: now.get(id) }));
}

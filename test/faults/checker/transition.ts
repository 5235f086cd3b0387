import { isDeepStrictEqual } from "node:util";
import { nameOf } from "./objects.ts";
import {
  type Cloud,
  clusterIn,
  COLLECTIONS,
  type Collection,
  type Resource,
  type State,
  updated,
  type Writer,
} from "./state.ts";

/** A resource that came (no `was`), went (no `is`) or changed. */
export interface Change {
  readonly collection: Collection;
  readonly was: Resource | undefined;
  readonly is: Resource | undefined;
}

/** From one reading to the next. */
export interface Transition<By extends Writer = Writer> {
  readonly before: State;
  readonly after: State;
  readonly writer: By;
  readonly changes: readonly Change[];
}

export type BerthsWrite = Transition<Exclude<Writer, "scenario">>;

export function changesBetween(before: Cloud, after: Cloud): Change[] {
  return COLLECTIONS.filter((collection) => before[collection] !== after[collection]).flatMap((collection) => {
    const [old, now] = [before, after].map((cloud) => new Map(cloud[collection].map((each) => [each.id, each])));
    return [...new Set([...old.keys(), ...now.keys()])]
      .map((id) => ({ collection, was: old.get(id), is: now.get(id) }))
      .filter(({ was, is }) => was !== is && !isDeepStrictEqual(was, is));
  });
}

/** `before`, but for the named resources and objects, which are as in `after`. */
export function withOnly(names: ReadonlySet<string>, before: State, after: State): State {
  const mixed = <T>(old: readonly T[], now: readonly T[], name: (item: T) => string): T[] => [
    ...old.filter((item) => !names.has(name(item))),
    ...now.filter((item) => names.has(name(item))),
  ];
  const cloud = COLLECTIONS.map((each) => [each, mixed(before.cloud[each], after.cloud[each], ({ id }) => id)]);
  const clusters = Object.entries(after.clusters).map(([name, { objects }]) => [
    name,
    { objects: mixed(clusterIn(before, name).objects, objects, nameOf) },
  ]);
  return updated(before, { cloud: Object.fromEntries(cloud), clusters: Object.fromEntries(clusters) });
}

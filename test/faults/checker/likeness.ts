import { createHash } from "node:crypto";
import { type Item, outline } from "./outline.ts";
import type { State, Violation } from "./state.ts";

/** What is drawn anew in each run. CIDRs are not: a scenario chooses them. */
const DRAWN = new RegExp(
  [
    /[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}/, // an ID
    /(?:[\da-f]{0,4}:){2,7}[\da-f]{1,4}\b/, // an IPv6 or MAC address
    /\b\d+\.\d+\.\d+\.\d+\b/,
    /\b3[0-2]\d{3}\b/, // a node port
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/** Enough to tell a Service from another through its floating IP, port and load balancer. */
const ROUNDS = 3;
const MOST_SHOWN = 5;

type Renaming = (token: string) => string;

/** Lists are sorted after the renaming, since no order here has a meaning. */
function spell(value: unknown, rename: Renaming): string {
  if (typeof value !== "object" || value === null) {
    const text = JSON.stringify(value) ?? "nothing";
    return /^"[\da-f.:]+\/\d+"$/.test(text) && /(\.0|::)\//.test(text) ? text : text.replace(DRAWN, rename);
  }
  if (Array.isArray(value)) return `[${value.map((each) => spell(each, rename)).sort()}]`;
  return `{${Object.entries(value)
    .map(([key, field]) => `${key}:${spell(field, rename)}`)
    .sort()}}`;
}

const masked: Renaming = () => "*";

/** Names each token after the items and fields that it occurs in, as they are spelt under the last renaming. */
function refined(items: readonly Item[], rename: Renaming): Renaming {
  const places = new Map<string, string[]>();
  for (const each of items) {
    const whole = spell(each, rename);
    for (const [field, value] of Object.entries(each.fields)) {
      spell(value, (token) => {
        places.set(token, [...(places.get(token) ?? []), `${field} of ${whole}`]);
        return token;
      });
    }
  }
  const digest = (all: string[]) => createHash("sha1").update(all.sort().join()).digest("base64").slice(0, 12);
  const names = new Map([...places].map(([token, all]) => [token, digest(all)]));
  return (token) => names.get(token) ?? "*";
}

interface Side {
  readonly items: readonly Item[];
  readonly rename: Renaming;
}

function unmatched(one: Side, other: Side): Item[] {
  const others = other.items.map((each) => spell(each, other.rename));
  return one.items.filter((each) => {
    const index = others.indexOf(spell(each, one.rename));
    if (index >= 0) others.splice(index, 1);
    return index < 0;
  });
}

const differingFields = (one: Item, other: Item): string[] =>
  Object.keys({ ...one.fields, ...other.fields }).filter(
    (field) => spell(one.fields[field], masked) !== spell(other.fields[field], masked),
  );

/** Pairs each odd item with the most similar one of the clean run, to show only the fields that differ. */
function explain(extra: readonly Item[], missing: readonly Item[]): string[] {
  const left = [...missing];
  const show = (value: unknown) => JSON.stringify(value) ?? "nothing";
  const lines = extra.map((each) => {
    const [twin] = left
      .filter(({ kind }) => kind === each.kind)
      .sort((a, b) => differingFields(each, a).length - differingFields(each, b).length);
    if (!twin) return `only this run has ${each.kind}: ${show(each.fields)}`;
    left.splice(left.indexOf(twin), 1);
    const fields = differingFields(each, twin).map(
      (field) => `${field} is ${show(each.fields[field])}, and in the clean run ${show(twin.fields[field])}`,
    );
    return `${each.kind}: ${fields.join("; ") || `it is connected otherwise: ${show(each.fields)}`}`;
  });
  return [...lines, ...left.map(({ kind, fields }) => `only the clean run has ${kind}: ${show(fields)}`)];
}

function sideOf(state: State): Side {
  let text = JSON.stringify(outline(state));
  // A cluster's ID is in every mark. The longest goes first, as one may be a part of another.
  const ids = Object.keys(state.clusters);
  for (const id of ids.toSorted((a, b) => b.length - a.length)) {
    const inMark = new RegExp(`(?<=berth-ccm\\.dev/(?:v1 \\w+ |cluster=)|"cluster(?:ID)?":")${id}`, "g");
    text = text.replace(inMark, `<cluster ${ids.indexOf(id) + 1}>`);
  }
  return { items: JSON.parse(text), rename: masked };
}

/**
 * Compares two states up to a renaming of IDs and addresses: first with all of those masked, and then by colour
 * refinement, which finds things that look alike but are connected otherwise.
 */
export function differences(state: State, clean: State): Violation[] {
  let [ours, theirs] = [sideOf(state), sideOf(clean)];
  for (let round = 0; round <= ROUNDS; round++) {
    if (round > 0) [ours, theirs] = [ours, theirs].map((it) => ({ ...it, rename: refined(it.items, it.rename) }));
    const lines = explain(unmatched(ours, theirs), unmatched(theirs, ours)).slice(0, MOST_SHOWN);
    if (lines.length > 0) return lines.map((message) => ({ rule: "differs-from-clean-run", message }));
  }
  return [];
}

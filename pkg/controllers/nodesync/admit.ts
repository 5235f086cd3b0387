import type { NodeEntry } from "../../cloudprovider/instances.ts";
import type { GuardPolicy } from "../../config/berth/node-sync.ts";
import { isKeyName } from "../../config/kube-names.ts";
import type { Taint } from "../../kube/objects.ts";
import { isQualifiedKey, OWN_PREFIX, refusal, type Slot, TAG_PREFIX } from "./guard.ts";

/** An entry that was not let through. The message names it, the cause and the fix. */
export interface Rejection extends Pick<Slot, "kind" | "key"> {
  readonly reason: "SyncInvalid" | "SyncRefused";
  readonly message: string;
}

export interface Admitted {
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly taints: readonly Taint[];
  /** At most one for each key. */
  readonly rejections: readonly Rejection[];
}

interface Candidate extends Slot {
  readonly value: string;
  readonly source: string;
  readonly isTag: boolean;
}

const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;
const NAME_RULE = "at most 63 letters, digits and - _ . with a letter or digit at each end";

/** Sorts what comes from outside the cluster by Kubernetes' rules and the guard. Nothing is cut short or repaired. */
export function admit(entries: readonly NodeEntry[], policy: GuardPolicy): Admitted {
  const values: Record<"label" | "annotation", Record<string, string>> = { label: {}, annotation: {} };
  const taints: Taint[] = [];
  const rejections: Rejection[] = [];

  for (const group of groupByKey(entries.flatMap(candidatesOf))) {
    const [{ kind, key }] = group;
    const reject = (reason: Rejection["reason"], verdict: string, cause: string): void => {
      const sources = [...new Set(group.map(({ source }) => source))].sort().join(" and ");
      rejections.push({ kind, key, reason, message: `The ${kind} from ${sources} is ${verdict}: ${cause}.` });
    };
    const fault = faultOf(group);
    if (fault !== undefined) {
      reject("SyncInvalid", "invalid", fault);
      continue;
    }
    const causes = group.map((candidate) => refusal(candidate, policy, candidate.isTag));
    const refused = causes.find((cause) => cause !== undefined);
    if (refused !== undefined) reject("SyncRefused", "refused", refused);
    for (const { value, effect: written } of group.filter((_, index) => causes[index] === undefined)) {
      const effect = effectNamed(written);
      if (kind !== "taint") values[kind][key] = value;
      else if (effect) taints.push(value === "" ? { key, effect } : { key, value, effect });
    }
  }
  return { labels: values.label, annotations: values.annotation, taints, rejections };
}

const effectNamed = (written: string | undefined): Taint["effect"] | undefined =>
  EFFECTS.find((effect) => effect === written);

function candidatesOf(entry: NodeEntry): Candidate[] {
  if (entry.kind !== "tag") {
    return [{ ...entry, key: entry.key.includes("/") ? entry.key : `${OWN_PREFIX}/${entry.key}`, isTag: false }];
  }
  // Tags serve other tools too, so one that is no label name is nobody's mistake.
  const { name } = entry;
  if (!isKeyName(name)) return [];
  return [{ kind: "label", key: `${TAG_PREFIX}/${name}`, value: "true", source: `the tag "${name}"`, isTag: true }];
}

type Group = [Candidate, ...Candidate[]];

function groupByKey(candidates: readonly Candidate[]): Iterable<Group> {
  const groups = new Map<string, Group>();
  for (const candidate of candidates) {
    const id = `${candidate.kind} ${candidate.key}`;
    const group = groups.get(id);
    if (group) group.push(candidate);
    else groups.set(id, [candidate]);
  }
  return groups.values();
}

/** One source may give a taint several effects. They stand or fall together, as a slip may hide which was meant. */
function faultOf(group: Group): string | undefined {
  const [{ kind, key, source }] = group;
  if (!isQualifiedKey(key)) {
    return `the key ${JSON.stringify(key)} must be a domain in lower case, a slash, and a name of ${NAME_RULE}`;
  }
  for (const { value, effect } of group) {
    if (kind === "taint" && !effectNamed(effect)) {
      return `the effect must be one of ${EFFECTS.join(", ")}, not ${JSON.stringify(effect)}`;
    }
    if (kind !== "annotation" && value !== "" && !isKeyName(value)) {
      return `the value ${JSON.stringify(value)} must be ${NAME_RULE}`;
    }
  }
  const repeats = new Set(group.map(({ effect }) => effect)).size < group.length;
  return repeats || group.some((other) => other.source !== source) ? `${key} is given twice; keep one` : undefined;
}

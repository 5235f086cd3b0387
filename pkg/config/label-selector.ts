import type { Kind } from "./kinds.ts";

interface Requirement {
  readonly key: string;
  readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist";
  readonly values?: readonly string[];
}

/** Has the shape of Kubernetes' LabelSelector. */
export interface Selector {
  readonly matchExpressions: readonly Requirement[];
}

const NAME = String.raw`[A-Za-z\d](?:[\w.-]{0,61}[A-Za-z\d])?`;
const KEY = String.raw`(?:[a-z\d][a-z\d.-]{0,252}/)?${NAME}`;
const PRESENCE = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALITY = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*(${NAME}|)$`);
const MEMBERSHIP = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(\s*(${NAME}(?:\s*,\s*${NAME})*)\s*\)$`);

function requirement(term: string): Requirement | undefined {
  const [, negated, named] = PRESENCE.exec(term) ?? [];
  if (named !== undefined) return { key: named, operator: negated ? "DoesNotExist" : "Exists" };
  const [, key, relation, values = ""] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  if (key === undefined) return undefined;
  return { key, operator: relation === "!=" || relation === "notin" ? "NotIn" : "In", values: values.split(/\s*,\s*/) };
}

/** A comma between parentheses parts values, not terms. */
function termsIn(text: string): string[] {
  const terms: string[] = [];
  let start = 0;
  for (const { 0: token, index } of text.matchAll(/\([^()]*\)|,/g)) {
    if (token !== ",") continue;
    terms.push(text.slice(start, index));
    start = index + 1;
  }
  return [...terms, text.slice(start)];
}

export const labelSelector: Kind<Selector> = {
  expected: 'a label selector as `kubectl get -l` takes it, such as "pool=gpu,!spot"',
  read(value) {
    const terms = termsIn(value).map((term) => requirement(term.trim()));
    return terms.every((term) => term !== undefined) ? { matchExpressions: terms } : undefined;
  },
};

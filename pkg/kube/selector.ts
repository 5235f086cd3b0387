import type { LabelSelector } from "./backends.ts";

/** An absent or empty selector selects everything. */
export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector = {},
  labels: Readonly<Record<string, string>> = {},
): boolean {
  // A label may be called "constructor".
  const has = (key: string): boolean => Object.hasOwn(labels, key);
  const among = (key: string, values: readonly string[]): boolean => values.some((value) => labels[key] === value);
  return (
    Object.entries(matchLabels).every(([key, value]) => among(key, [value])) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      switch (operator) {
        case "In":
          return among(key, values);
        case "NotIn":
          return !among(key, values);
        case "Exists":
          return has(key);
        case "DoesNotExist":
          return !has(key);
      }
    })
  );
}

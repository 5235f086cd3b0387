type Values = Readonly<Record<string, string | null>> | undefined;

/** Labels or annotations as a merge patch leaves them: null removes one. */
export function merged(present: Values, changes: Values): Record<string, string> {
  const all = Object.entries({ ...present, ...changes });
  return Object.fromEntries(all.flatMap(([key, value]) => (value === null ? [] : [[key, value] as const])));
}

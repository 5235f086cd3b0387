import { UnsafeRequestError } from "./errors.ts";

/** A list of values matches any of them. */
export type Filter = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

/** Neutron refuses a URL of more than about 200 IDs, and proxies can be stricter. */
const VALUES_PER_QUERY = 100;

/** The queries that together ask for the filter: one, unless a list of values is too long for a URL. */
export function queriesFor(filter: Filter): URLSearchParams[] {
  let queries: [string, string][][] = [[]];
  for (const [key, value] of Object.entries(filter)) {
    const values = typeof value === "object" ? value : [String(value ?? "")];
    // Left out, it would match everything. Sent, `device_id=` matches every unattached port.
    if (values.length === 0 || values.some((text) => text.trim() === "")) {
      throw new UnsafeRequestError(`the filter ${key} is empty, and would match resources that were not meant`);
    }
    const pairs = values.map((text): [string, string] => [key, text]);
    const parts = Array.from({ length: Math.ceil(pairs.length / VALUES_PER_QUERY) }, (_, index) =>
      pairs.slice(index * VALUES_PER_QUERY, (index + 1) * VALUES_PER_QUERY),
    );
    queries = queries.flatMap((query) => parts.map((part) => [...query, ...part]));
  }
  return queries.map((pairs) => new URLSearchParams(pairs));
}

/** The APIs compare names and descriptions loosely (case, trailing blanks), so they are compared again. */
export function matchesExactly(
  item: { readonly name?: unknown; readonly description?: unknown },
  filter: Filter,
): boolean {
  return (["name", "description"] as const).every(
    (key) => filter[key] === undefined || [filter[key]].flat().some((wanted) => wanted === item[key]),
  );
}

/** An ID as one segment of a path. */
export function segment(id: string): string {
  if (/^\.{0,2}$/.test(id)) throw new UnsafeRequestError(`${JSON.stringify(id)} is not the ID of a resource`);
  return encodeURIComponent(id);
}

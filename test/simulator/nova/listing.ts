import { linkTo } from "../http.ts";
import { novaError } from "./errors.ts";
import type { Nova } from "./nova.ts";

/** Parameters that pass the schema but select nothing, at least for a member. */
const NOT_FILTERS = ["limit", "marker", "sort_key", "sort_dir", "uuid", "deleted"];

function nameFilter(pattern: string) {
  try {
    const expression = new RegExp(pattern, "i");
    return (server) => expression.test(server.name);
  } catch {
    throw novaError(400, `Invalid input for query parameters name. Value: ${pattern}. '${pattern}' is not a 'regex'`);
  }
}

function filterFor(key: string, value: string, minor: number) {
  if (key === "name") return nameFilter(value);
  if (key === "changes-since") return (server) => Date.parse(server.updated) >= Date.parse(value);
  if (key === "tags" && minor >= 26) return (server) => value.split(",").every((tag) => server.tags.includes(tag));
  if (key === "status") {
    if (value.toUpperCase() === "DELETED") throw novaError(403, "Only administrators may list deleted instances");
    return (server) => server.status === value.toUpperCase();
  }
  if (minor >= 75 && !NOT_FILTERS.includes(key))
    throw novaError(400, `'${key}' does not match any of the regexes: '^_'`);
  return () => true;
}

/** One page, newest first. A page that is exactly full links to a next one, even when that will be empty. */
export function listServers(nova: Nova, { url, caller, minor }, show) {
  const query: URLSearchParams = url.searchParams;
  const filters = [...query].map(([key, value]) => filterFor(key, value, minor));
  if (!query.has("changes-since")) filters.push((server) => server.status !== "DELETED");
  const all = [...nova.servers.values()].reverse();
  const marker = query.get("marker");
  const start = marker ? all.findIndex(({ id }) => id === marker) + 1 : 0;
  if (marker && start === 0) throw novaError(400, `marker [${marker}] not found`);
  const limit = Math.min(Number(query.get("limit")) || Infinity, nova.world.settings.pageLimit ?? 1000);
  const page = all
    .slice(start)
    .filter((server) => server.projectID === caller.projectID && filters.every((passes) => passes(server)))
    .slice(0, limit);
  return {
    servers: page.map(show),
    ...(page.length === limit && { servers_links: [{ rel: "next", href: linkTo(url, { marker: page.at(-1).id }) }] }),
  };
}

import { linkTo } from "../http.ts";
import type { Collection, Kind } from "./collection.ts";
import { malformed } from "./errors.ts";

const NOT_FILTERS = ["fields", "limit", "marker", "page_reverse", "sort_key", "sort_dir"];
const COMMON = ["id", "project_id", "tenant_id", "description", "revision_number"];

/** The database compares text without regard to case or trailing spaces. */
export const collated = (value) => String(value).toLowerCase().trimEnd();

function filterFor(kind: Kind, key: string, values: string[]) {
  const special = kind.filters?.[key];
  if (special) return (item) => special(item, values);
  if (/^(not-)?tags(-any)?$/.test(key)) {
    const tags = values.flatMap((value) => value.split(","));
    const quantifier = key.endsWith("-any") ? "some" : "every";
    return (item) => tags[quantifier]((tag) => item.tags.includes(tag)) !== key.startsWith("not-");
  }
  if (![...COMMON, ...kind.createOnly, ...kind.writable, ...kind.readOnly].includes(key)) {
    throw malformed(`['${key}'] is invalid attribute for filtering`);
  }
  const wanted = new Set(values.map(collated));
  return (item) => wanted.has(collated(item[key]));
}

/** The item with only the attributes that `fields=` asks for. */
export function selecting({ searchParams }: URL) {
  const fields = searchParams.getAll("fields");
  if (fields.length === 0) return (item) => item;
  return (item) => Object.fromEntries(fields.filter((key) => key in item).map((key) => [key, item[key]]));
}

function candidates(collection: Collection, query: URLSearchParams) {
  const key = collection.kind.indexed?.find((attribute) => query.has(attribute));
  if (!key) return [...collection.items.values()];
  return [...new Set(query.getAll(key))].flatMap((value) => collection.where(key, value));
}

/** One page, in order of id. A page that is exactly full links to a next one, even when that will be empty. */
export function list(collection: Collection, { url, caller }, pageLimit = Infinity) {
  const query: URLSearchParams = url.searchParams;
  const plural = `${collection.kind.singular}s`;
  const filters = [...new Set(query.keys())]
    .filter((key) => !NOT_FILTERS.includes(key))
    .map((key) => filterFor(collection.kind, key, query.getAll(key)));
  const limit = Math.min(Number(query.get("limit")) || Infinity, pageLimit);
  const marker = limit < Infinity && query.get("marker");
  const after = marker ? collection.get(marker, caller).id : "";
  const page = candidates(collection, query)
    .filter((item) => item.id > after && collection.visible(item, caller) && filters.every((passes) => passes(item)))
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .slice(0, limit);
  const body = { [plural]: page.map(selecting(url)) };
  if (limit === Infinity) return body;
  const link = (rel: string, more) => ({ rel, href: linkTo(url, { limit: String(limit), ...more }) });
  const next = page.length === limit ? [link("next", { marker: page.at(-1).id })] : [];
  const previous = link("previous", { ...(page[0] && { marker: page[0].id }), page_reverse: "True" });
  return { ...body, [`${plural}_links`]: [...next, previous] };
}

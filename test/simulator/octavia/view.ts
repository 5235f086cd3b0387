import { collated } from "../neutron/listing.ts";
import { octaviaError } from "./errors.ts";
import type { Octavia } from "./octavia.ts";
import { INTRODUCED } from "./schema.ts";
import type { Table } from "./table.ts";

const DEFAULT_PAGE_LIMIT = 1000;

const references = (rows) => rows.map(({ id }) => ({ id }));

const RELATIONS = {
  loadbalancer: ({ listeners, pools }: Octavia, row) => ({
    listeners: references(listeners.under(row)),
    pools: references(pools.under(row)),
  }),
  listener: (_, { parents }) => ({ loadbalancers: references(parents) }),
  pool: ({ listeners, members, monitors }: Octavia, row) => ({
    loadbalancers: references(row.parents),
    listeners: references(listeners.where(({ default_pool_id }) => default_pool_id === row.id)),
    members: references(members.under(row)),
    healthmonitor_id: monitors.under(row)[0]?.id ?? null,
  }),
  member: () => ({}),
  healthmonitor: (_, { parents }) => ({ pools: references(parents.slice(1)) }),
};

/** A row as this version of the API shows it. */
export function view(octavia: Octavia, table: Table, row) {
  const { parents: _parents, vip: _vip, ...own } = row;
  const all = Object.entries({ ...own, ...RELATIONS[table.singular](octavia, row) });
  return Object.fromEntries(all.filter(([key]) => octavia.since(INTRODUCED.get(key) ?? 0)));
}

const brief = ({ id, name, provisioning_status, operating_status }) => ({
  id,
  name,
  provisioning_status,
  operating_status,
});

export function statusTree({ listeners, pools, members, monitors }: Octavia, balancer) {
  const ofMember = (row) => ({ ...brief(row), address: row.address, protocol_port: row.protocol_port });
  const ofPool = (pool) => {
    const [monitor] = monitors.under(pool);
    const health_monitor = monitor && { ...brief(monitor), type: monitor.type };
    return { ...brief(pool), health_monitor, members: members.under(pool).map(ofMember) };
  };
  const ofListener = (row) => ({
    ...brief(row),
    pools: pools.where(({ id }) => id === row.default_pool_id).map(ofPool),
  });
  return { ...brief(balancer), listeners: listeners.under(balancer).map(ofListener) };
}

const FILTERS = ["id", "project_id", "name", "description", "provisioning_status", "protocol", "protocol_port"];

function filterFor(octavia: Octavia, table: Table, key: string, values: string[]) {
  if (key === "tags" && octavia.since(5)) {
    return (row) => values.flatMap((value) => value.split(",")).every((tag) => row.tags.includes(tag));
  }
  if (values.length > 1) throw octaviaError(500, "(pymysql.err.OperationalError) Operand should contain 1 column(s)");
  const [value] = values;
  if (/^load_?balancer_id$/.test(key) && [octavia.listeners, octavia.pools].includes(table)) {
    return (row) => row.parents[0].id === value;
  }
  if (key === "pool_id" && table === octavia.monitors) return (row) => row.parents[1].id === value;
  if (FILTERS.includes(key) || (key.startsWith("vip_") && table === octavia.balancers)) {
    return (row) => collated(row[key]) === collated(value);
  }
  throw octaviaError(400, "One or more arguments are either duplicate or invalid");
}

/** One page of `rows`. The link to the next one drops the filters. */
export function page(octavia: Octavia, table: Table, rows, { url, caller }) {
  const query: URLSearchParams = url.searchParams;
  const filters = [...new Set(query.keys())]
    .filter((key) => !["limit", "marker", "fields"].includes(key))
    .map((key) => filterFor(octavia, table, key, query.getAll(key)));
  const limit = Math.min(
    Number(query.get("limit")) || Infinity,
    octavia.world.settings.pageLimit ?? DEFAULT_PAGE_LIMIT,
  );
  const marker = query.get("marker");
  const start = marker ? rows.findIndex(({ id }) => id === marker) + 1 : 0;
  if (marker && start === 0) throw octaviaError(400, `Supplied pagination marker '${marker}' is not valid.`);
  const found = rows
    .slice(start)
    .filter((row) => (caller.admin || row.project_id === caller.projectID) && filters.every((passes) => passes(row)))
    .slice(0, limit);
  const next = () => ({ rel: "next", href: `${url.origin}${url.pathname}?limit=${limit}&marker=${found.at(-1).id}` });
  return {
    [`${table.singular}s`]: found.map((row) => view(octavia, table, row)),
    [`${table.singular}s_links`]: found.length === limit ? [next()] : [],
  };
}

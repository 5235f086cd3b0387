import { created, htmlNotFound, noContent, ok, type Routes, router } from "../http.ts";
import { addListener, addMember, addMonitor, addPool, replaceMembers, updateChild } from "./children.ts";
import { forbidden, invalid } from "./errors.ts";
import { createBalancer, deleteBalancer, updateBalancer } from "./load-balancers.ts";
import type { Octavia } from "./octavia.ts";
import { PROVIDER_NAMES } from "./providers.ts";
import { parse } from "./schema.ts";
import type { Table } from "./table.ts";
import { page, statusTree, view } from "./view.ts";

const isSet = ({ url }, flag: string) => url.searchParams.get(flag)?.toLowerCase() === "true";

/** What sets each kind apart. The segments of a path come last. */
function kindsOf(octavia: Octavia) {
  const { balancers, listeners, pools, members, monitors } = octavia;
  const below = (pool, write) => octavia.writeChild(pool.parents[0], write);
  const child = (table: Table, create) => ({
    table,
    create,
    update: (row, fields) => below(row, () => updateChild(octavia, table, row, fields)),
    remove: (row) => below(row, () => table.change(row, { provisioning_status: "PENDING_DELETE" })),
  });
  return {
    loadbalancers: {
      table: balancers,
      create: (fields, caller) => createBalancer(octavia, fields, caller),
      update: (row, fields) => updateBalancer(octavia, row, fields),
      remove: (row, request) => deleteBalancer(octavia, row, isSet(request, "cascade")),
    },
    listeners: child(listeners, ({ loadbalancer_id, ...fields }, caller) => {
      const balancer = balancers.get(loadbalancer_id, caller);
      return octavia.writeChild(balancer, () => addListener(octavia, balancer, fields));
    }),
    pools: child(pools, ({ listener_id, loadbalancer_id, ...fields }, caller) => {
      if (!listener_id && !loadbalancer_id) throw invalid("Must provide at least one of: loadbalancer_id, listener_id");
      const listener = listener_id && listeners.get(listener_id, caller);
      const balancer = listener ? listener.parents[0] : balancers.get(loadbalancer_id, caller);
      return octavia.writeChild(balancer, () => addPool(octavia, balancer, listener || undefined, fields));
    }),
    healthmonitors: child(monitors, ({ pool_id, ...fields }, caller) => {
      const pool = pools.get(pool_id, caller);
      return below(pool, () => addMonitor(octavia, pool, fields));
    }),
    "pools/:pool/members": child(members, (fields, caller, poolID) => {
      const pool = pools.get(poolID, caller);
      return below(pool, () => addMember(octavia, pool, fields));
    }),
  };
}

function resourceRoutes(octavia: Octavia, path: string, { table, create, update, remove }): Routes {
  const shown = (row) => ({ [table.singular]: view(octavia, table, row) });
  const fieldsOf = (request) => parse(octavia, request, table.singular);
  const find = ({ caller }, ids: string[]) => table.get(ids.at(-1), caller);
  return {
    [`GET ${path}`]: (request, poolID) => {
      const rows = poolID ? table.under(octavia.pools.get(poolID, request.caller)) : [...table.rows.values()];
      return ok(page(octavia, table, rows, request));
    },
    [`POST ${path}`]: (request, poolID) => created(shown(create(fieldsOf(request), request.caller, poolID))),
    [`GET ${path}/:id`]: (request, ...ids) => ok(shown(find(request, ids))),
    [`PUT ${path}/:id`]: (request, ...ids) => ok(shown(update(find(request, ids), fieldsOf(request)))),
    [`DELETE ${path}/:id`]: (request, ...ids) => {
      remove(find(request, ids), request);
      return noContent();
    },
  };
}

export function octaviaService(octavia: Octavia, authenticate) {
  const routes: Routes = {
    "GET /v2/lbaas/loadbalancers/:id/status": ({ caller }, id) =>
      ok({ statuses: { loadbalancer: statusTree(octavia, octavia.balancers.get(id, caller)) } }),
    "PUT /v2/lbaas/pools/:pool/members": (request, poolID) => {
      const pool = octavia.pools.get(poolID, request.caller);
      const wanted = parse(octavia, request, "members");
      octavia.writeChild(pool.parents[0], () => replaceMembers(octavia, pool, wanted, isSet(request, "additive_only")));
      return { status: 202 };
    },
    "GET /v2/lbaas/providers": () => ok({ providers: PROVIDER_NAMES.map((name) => ({ name })) }),
    "GET /v2/lbaas/quotas/:project": (_, project) =>
      ok({ quota: { load_balancer: octavia.balancers.quotas.get(project) ?? -1 } }),
    "PUT /v2/lbaas/quotas/:project": ({ caller, body }, project) => {
      if (!caller.admin) throw forbidden();
      for (const { singular, quotas } of octavia.tables) {
        if (singular in body.quota) quotas.set(project, body.quota[singular]);
      }
      return { status: 202, body };
    },
  };
  for (const [path, kind] of Object.entries(kindsOf(octavia))) {
    Object.assign(routes, resourceRoutes(octavia, `/v2/lbaas/${path}`, kind));
  }
  const route = router(routes, htmlNotFound);
  return (request) => {
    if (request.url.pathname === "/") return ok({ versions: versions(octavia) });
    request.url.pathname = request.url.pathname.replace(/^\/v2\.0\//, "/v2/");
    const caller = authenticate(request);
    if (!caller.admin && !caller.roles.includes("load-balancer_member")) throw forbidden();
    return route({ ...request, caller });
  };
}

function versions(octavia: Octavia) {
  const all = [];
  for (let minor = 0; octavia.since(minor); minor++) {
    all.push({ id: `v2.${minor}`, status: octavia.since(minor + 1) ? "SUPPORTED" : "CURRENT" });
  }
  return all;
}

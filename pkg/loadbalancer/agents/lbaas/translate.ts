import { isDeepStrictEqual } from "node:util";
import { familyOf } from "../../../net/address.ts";
import { overlap } from "../../../net/ranges.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import type { LbaasConfig, LbaasForward } from "../../../wire/lbaas.ts";
import type { Table } from "../../../wire/table.ts";
import type { Shortfall, Shortfalls } from "../dialect.ts";
import { policiesFor, type Restriction } from "./policies.ts";
import { clientsOf, FIX, type Route, routesOf } from "./routes.ts";

export interface Translation {
  readonly config: LbaasConfig;
  readonly shortfalls: Shortfalls;
}

/** The Service whose source ranges hold for one port of one backend. */
interface Claim {
  readonly key: string;
  readonly sourceRanges: Route["sourceRanges"];
}

/**
 * The table as a ch-k8s-lbaas agent takes it, in one fixed order. That agent refuses a request whole, so whatever it
 * cannot take is left out here and reported for its own Service.
 */
export function translate(table: Table): Translation {
  const nodes = table.nodes.filter((address) => familyOf(address) === "IPv4").map((address) => ({ address }));
  const services = Array.from(table.services, ([key, frontends]) => {
    const { routes, warnings } = routesOf(frontends, nodes);
    return { key, routes, warnings, restricted: routes.some(({ sourceRanges }) => sourceRanges !== undefined) };
  }).sort((a, b) => Number(a.restricted) - Number(b.restricted) || (a.key < b.key ? -1 : 1));

  const shortfalls = new Map<string, Shortfall>();
  const claims = new Map<string, Claim>();
  const served: Route[] = [];
  for (const { key, routes, warnings } of services) {
    const refusal = routes.length > 0 ? claim(claims, key, routes) : warnings.map(({ message }) => message).join("; ");
    if (refusal !== undefined) shortfalls.set(key, { refusal, warnings: [] });
    else served.push(...routes);
    if (refusal === undefined && warnings.length > 0) shortfalls.set(key, { warnings });
  }
  return { config: { ingress: ingressOf(served), ...policiesFor(restrictionsOf(served)) }, shortfalls };
}

const targetOf = ({ protocol, port }: Route, address: string): string => `${protocol} port ${port} of ${address}`;

/**
 * The agent filters after it has chosen a backend, and no longer knows by which Service a client came. So Services that
 * share a backend's port must admit the same clients. Returns why this one cannot be served, or records its claims.
 */
function claim(claims: Map<string, Claim>, key: string, routes: readonly Route[]): string | undefined {
  const wanted = routes.flatMap((route) =>
    route.backends.map(({ address }) => ({ target: targetOf(route, address), sourceRanges: route.sourceRanges })),
  );
  for (const { target, sourceRanges } of wanted) {
    const holder = claims.get(target);
    if (holder === undefined || isDeepStrictEqual(holder.sourceRanges, sourceRanges)) continue;
    return (
      `its source ranges cannot be enforced over ch-k8s-lbaas's protocol, since ${holder.key} lets other clients ` +
      `reach the same backends; give both Services the same ranges or different target ports, or ${FIX}`
    );
  }
  for (const { target, sourceRanges } of wanted) if (!claims.has(target)) claims.set(target, { key, sourceRanges });
  return undefined;
}

/** Routes can differ on one pod's policies while a change reaches their Services in turn. The stricter then holds. */
function restrictionsOf(routes: readonly Route[]): Iterable<Restriction> {
  const restrictions = new Map<string, Restriction>();
  for (const route of routes) {
    for (const { address, allowed } of route.backends) {
      const target = targetOf(route, address);
      const earlier = restrictions.get(target)?.clients;
      const bound = earlier ? clientsOf(overlap(earlier, route.sourceRanges)) : route.sourceRanges;
      const clients = allowed ? clientsOf(overlap(allowed, bound)) : bound;
      if (clients) restrictions.set(target, { address, protocol: route.protocol, port: route.port, clients });
    }
  }
  return restrictions.values();
}

function ingressOf(routes: readonly Route[]): LbaasConfig["ingress"] {
  const sorted = routes.toSorted((a, b) => a.frontend.port - b.frontend.port || a.protocol.localeCompare(b.protocol));
  const byAddress = groupBy(sorted, ({ frontend }) => frontend.address);
  return [...byAddress.keys()]
    .sort()
    .map((address) => ({ address, ports: byAddress.get(address)?.map(forwardOf) ?? [] }));
}

const forwardOf = ({ frontend, protocol, port, backends }: Route): LbaasForward => ({
  protocol,
  "inbound-port": frontend.port,
  "destination-addresses": [...new Set(backends.map(({ address }) => address))].sort(),
  "destination-port": port,
});

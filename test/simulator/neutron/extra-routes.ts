import { canonicalAddress, canonicalCIDR } from "../../../pkg/net/address.ts";
import { ok, type Routes } from "../http.ts";
import { malformed, neutronError, unknownPath } from "./errors.ts";
import type { Neutron } from "./neutron.ts";

const same = (one) => (other) => one.destination === other.destination && one.nexthop === other.nexthop;

export const leadsInto = (neutron: Neutron, { fixed_ips }, { nexthop }) =>
  fixed_ips.some(({ subnet_id }) => neutron.ipam.pools.get(subnet_id).holds(nexthop));

/** Returns the routes if the router may have them. */
export function checkedRoutes(neutron: Neutron, router, routes) {
  const { extensions, routeLimit } = neutron.world.settings;
  if (!extensions.some((alias) => alias.startsWith("extraroute")))
    throw malformed("Unrecognized attribute(s) 'routes'");
  for (const route of routes) {
    if (!canonicalCIDR(route.destination) || !canonicalAddress(route.nexthop) || routes.find(same(route)) !== route) {
      throw malformed(`Invalid input for routes. Reason: '${JSON.stringify(route)}' is not valid, or is repeated.`);
    }
  }
  if (routes.length > routeLimit) {
    const message = `Unable to complete operation for ${router.id}. The number of routes exceeds the maximum ${routeLimit}.`;
    throw neutronError(400, "RoutesExhausted", message);
  }
  const ports = neutron.ports.where("device_id", router.id);
  const stray = routes.find((route) => !ports.some((port) => leadsInto(neutron, port, route)));
  if (stray) {
    const message = `Invalid format for routes: ${JSON.stringify(stray)}, the nexthop is not connected with router`;
    throw neutronError(400, "InvalidRoutes", message);
  }
  if (routes.some(({ nexthop }) => ports.some((port) => port.fixed_ips[0].ip_address === nexthop))) {
    throw neutronError(400, "InvalidRoutes", "Invalid format for routes: the nexthop is used by router");
  }
  return routes;
}

export function atomicRouteRoutes(neutron: Neutron): Routes {
  const editing =
    (edit) =>
    ({ caller, body }, id: string) => {
      if (!neutron.world.settings.extensions.includes("extraroute-atomic")) throw unknownPath();
      const router = neutron.routers.get(id, caller);
      const others = router.routes.filter((route) => !body.router.routes.some(same(route)));
      return ok({ router: neutron.routers.update(router, { routes: edit(others, body.router.routes) }, caller) });
    };
  return {
    "PUT /v2.0/routers/:id/add_extraroutes": editing((others, given) => [...others, ...given]),
    "PUT /v2.0/routers/:id/remove_extraroutes": editing((others) => others),
  };
}

import { ok, Refusal, type Routes, router } from "../http.ts";
import { malformed, unknownPath } from "./errors.ts";
import { atomicRouteRoutes } from "./extra-routes.ts";
import type { Neutron } from "./neutron.ts";
import { createPorts } from "./ports.ts";
import { resourceRoutes } from "./resource-routes.ts";
import { routerInterfaceRoutes } from "./routers.ts";

export function neutronService(neutron: Neutron, authenticate) {
  const { world, collections } = neutron;
  const extension = (alias: string) => ({ alias, name: alias, description: "", links: [] });
  const routes: Routes = {
    ...neutron.quotas.routes(collections),
    ...routerInterfaceRoutes(neutron),
    ...atomicRouteRoutes(neutron),
    "GET /v2.0/extensions": () => ok({ extensions: world.settings.extensions.map(extension) }),
    "GET /v2.0/extensions/:alias": (_, alias) => {
      if (world.settings.extensions.includes(alias)) return ok({ extension: extension(alias) });
      // Unlike every other error, this one is no NeutronError.
      const message = `The resource could not be found.<br /><br />\nExtension with alias ${alias} does not exist\n\n`;
      throw new Refusal(404, { message, code: "404 Not Found", title: "Not Found" });
    },
  };
  for (const collection of collections) {
    const createMany = (entries, caller) => {
      if (collection !== neutron.ports) throw malformed("Bulk operation not supported");
      return createPorts(neutron, entries, caller);
    };
    Object.assign(routes, resourceRoutes(collection, world, createMany));
  }
  const route = router(routes, unknownPath);
  return (request) => {
    const { origin, pathname } = request.url;
    if (pathname !== "/") return route({ ...request, caller: authenticate(request) });
    return ok({ versions: [{ id: "v2.0", status: "CURRENT", links: [{ rel: "self", href: `${origin}/v2.0/` }] }] });
  };
}

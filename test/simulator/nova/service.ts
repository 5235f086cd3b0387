import { htmlNotFound, ok, router } from "../http.ts";
import { novaError } from "./errors.ts";
import { flavorRoutes } from "./flavors.ts";
import { interfaceRoutes } from "./interfaces.ts";
import type { Nova } from "./nova.ts";
import { serverRoutes } from "./servers.ts";

const NEWEST = 93;

/** The minor part of the microversion that a request asks for. */
function microversion(headers) {
  const asked =
    /^compute (.+)$/.exec(headers["openstack-api-version"] ?? "")?.[1] ??
    headers["x-openstack-nova-api-version"] ??
    "2.1";
  const minor = asked === "latest" ? NEWEST : Number(/^2\.(\d+)$/.exec(asked)?.[1]);
  if (minor >= 1 && minor <= NEWEST) return minor;
  throw novaError(406, `Version ${asked} is not supported by the API. Minimum is 2.1 and maximum is 2.${NEWEST}.`);
}

export function novaService(nova: Nova, authenticate) {
  const route = router(
    {
      ...serverRoutes(nova),
      ...interfaceRoutes(nova),
      ...flavorRoutes(nova.flavors),
      "PUT /v2.1/os-quota-sets/:project": ({ caller, body }, project) => {
        if (!caller.admin) throw novaError(403, "Policy doesn't allow os_compute_api:os-quota-sets:update.");
        nova.instanceQuotas.set(project, body.quota_set.instances);
        return ok(body);
      },
    },
    htmlNotFound,
  );
  return (request) => {
    const { origin, pathname } = request.url;
    const links = [{ rel: "self", href: `${origin}/v2.1/` }];
    const version = { id: "v2.1", status: "CURRENT", min_version: "2.1", version: `2.${NEWEST}`, links };
    if (pathname === "/") return ok({ versions: [version] });
    if (/^\/v2\.1\/?$/.test(pathname)) return ok({ version });
    const caller = authenticate(request);
    const minor = microversion(request.headers);
    return { ...route({ ...request, caller, minor }), headers: { "openstack-api-version": `compute 2.${minor}` } };
  };
}

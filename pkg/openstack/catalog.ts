import { z } from "zod";
import type { Credentials } from "./credentials.ts";
import { BadReplyError, type ServiceName } from "./errors.ts";

export const catalogSchema = z.array(
  z.object({
    type: z.string(),
    endpoints: z.array(
      z.object({
        interface: z.string(),
        url: z.string(),
        region: z.string().nullish(),
        region_id: z.string().nullish(),
      }),
    ),
  }),
);

export type Catalog = z.infer<typeof catalogSchema>;

export type EndpointChoice = Pick<Credentials, "region" | "interface" | "endpoints">;

/** Each service's catalog type, and how to get from the path that an operator registered to the API's root. */
const SERVICES: Readonly<Record<ServiceName, { readonly type: string; root(path: string): string }>> = {
  keystone: { type: "identity", root: (path) => `${path.replace(/\/v[23](\.\d+)?$/, "")}/v3` },
  // Older clouds put the project's ID after the version.
  nova: { type: "compute", root: (path) => (/\/v2(\.\d+)?(\/[^/]+)?$/.test(path) ? path : `${path}/v2.1`) },
  neutron: { type: "network", root: (path) => `${path.replace(/\/v2\.0$/, "")}/v2.0` },
  octavia: { type: "load-balancer", root: (path) => `${path.replace(/\/v2(\.0)?$/, "")}/v2/lbaas` },
  barbican: { type: "key-manager", root: (path) => `${path.replace(/\/v1$/, "")}/v1` },
};

/** The versioned root of a service, ending in a slash, from an address with or without the version. */
export function apiRoot(service: ServiceName, address: string): URL {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new BadReplyError(`the address of ${service} is not an http or https URL`);
  }
  const { origin, pathname } = new URL(address);
  return new URL(`${origin}${SERVICES[service].root(pathname.replace(/(?<!\/)\/+$/, ""))}/`);
}

const endpointsOf = (catalog: Catalog, service: ServiceName) =>
  catalog.filter(({ type }) => type === SERVICES[service].type).flatMap((entry) => entry.endpoints);

/** Undefined if the project is not offered the service in that region and on that interface. */
export function addressOf(catalog: Catalog, service: ServiceName, where: EndpointChoice): string | undefined {
  const { region, interface: wanted, endpoints: overrides } = where;
  const found = endpointsOf(catalog, service).find(
    (endpoint) => endpoint.interface === wanted && (!region || [endpoint.region, endpoint.region_id].includes(region)),
  );
  return overrides?.[SERVICES[service].type] || found?.url;
}

export function findEndpoint(catalog: Catalog, service: ServiceName, where: EndpointChoice): URL {
  const address = addressOf(catalog, service, where);
  if (address !== undefined) return apiRoot(service, address);
  if (catalog.length === 0) {
    throw new BadReplyError("the login gave no service catalog, so it has no project: set tenant-id or tenant-name");
  }
  const { type } = SERVICES[service];
  const { region, interface: wanted } = where;
  const offered = endpointsOf(catalog, service).map(
    (endpoint) => `${endpoint.interface} in ${endpoint.region_id ?? endpoint.region}`,
  );
  const fix =
    offered.length > 0
      ? `set os-endpoint-type and region to one of: ${offered.join(", ")}`
      : `this project is not offered ${service} at all`;
  throw new BadReplyError(`the catalog has no ${wanted} ${type} endpoint${region ? ` in ${region}` : ""}; ${fix}`);
}

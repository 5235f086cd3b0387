import type { Cloud } from "./cloud.ts";

/** The routes of a project's router, each written as `destination>next hop`, and the pairs of its ports. */
export function routerOf({ must, ids }: Pick<Cloud, "must" | "ids">) {
  const path = `/routers/${ids.router}`;
  return {
    routes: async (): Promise<string[]> =>
      (await must("neutron", "GET", path)).router.routes
        .map(({ destination, nexthop }) => `${destination}>${nexthop}`)
        .sort(),
    setRoutes: (routes: string[]) =>
      must("neutron", "PUT", path, {
        router: { routes: routes.map((text) => ({ destination: text.split(">")[0], nexthop: text.split(">")[1] })) },
      }),
    pairs: async (portID: string): Promise<string[]> =>
      (await must("neutron", "GET", `/ports/${portID}`)).port.allowed_address_pairs
        .map(({ ip_address }) => ip_address)
        .sort(),
    setPairs: (portID: string, pairs: string[]) =>
      must("neutron", "PUT", `/ports/${portID}`, {
        port: { allowed_address_pairs: pairs.map((ip_address) => ({ ip_address })) },
      }),
  };
}

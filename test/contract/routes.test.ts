import { beforeAll, describe, expect, test } from "vitest";
import { addressesOf, clientOf, contractCloud, idsOf, outcome, signal, verdict } from "./contract.ts";

let cloud;
let neutron;
beforeAll(async () => {
  cloud = await contractCloud();
  ({ neutron } = clientOf(cloud));
});

const route = (index: number, nexthop = "10.0.9.1") => ({ destination: `10.244.${index}.0/24`, nexthop });
const add = (...routes) => neutron.addRoutes(cloud.ids.router, routes, signal);
const remove = (...routes) => neutron.removeRoutes(cloud.ids.router, routes, signal);

describe("a router's routes", () => {
  test("are offered, with the atomic calls", async () => {
    expect([...(await neutron.extensions(signal))]).toEqual(
      expect.arrayContaining(["extraroute", "extraroute-atomic"]),
    );
  });

  test("may be added and removed twice, and another next hop makes a second route", async () => {
    const moved = route(1, "10.0.9.2");
    await add(route(1));
    expect((await add(route(1), moved)).routes).toHaveLength(2);
    await remove(route(1));
    expect((await remove(route(1))).routes).toEqual([moved]);
  });

  test("are replaced by an update, unless its revision is stale", async () => {
    const { id, revision_number: revision } = await neutron.routers.get(cloud.ids.router, signal);
    const routes = [{ destination: "fd00:244::/64", nexthop: "fd00:10::9" }];
    const replace = (wanted) => neutron.routers.update(id, { routes: wanted }, { revision }, signal);
    expect(await replace(routes)).toMatchObject({ routes });
    expect(await outcome(replace([route(2)]))).toBe("412 RevisionNumberConstraintFailed");
  });

  test("number at most 30, lead only to the router's subnets, and keep those attached", async () => {
    expect(await outcome(add(...Array.from({ length: 31 }, (_, index) => route(index))))).toBe("400 RoutesExhausted");
    for (const hop of ["192.0.2.1", "10.0.0.1"]) expect(await outcome(add(route(1, hop)))).toBe("400 InvalidRoutes");
    await add(route(1));
    const { router, subnet: subnet_id } = cloud.ids;
    const detach = await cloud.api("neutron", "PUT", `/routers/${router}/remove_router_interface`, { subnet_id });
    expect(verdict(detach)).toBe("409 RouterInterfaceInUseByRoute");
  });
});

test("ports are found by any of several addresses", async () => {
  const newPort = () => neutron.ports.create({ network_id: cloud.ids.network }, signal);
  const ports = [await newPort(), await newPort()];
  const fixed_ips = ports.map((port) => `ip_address=${addressesOf(port)[0]}`);
  expect(idsOf(await neutron.ports.list({ fixed_ips }, signal))).toEqual(idsOf(ports));
});

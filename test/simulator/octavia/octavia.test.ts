import { describe, expect, test } from "vitest";
import { translating } from "../../../pkg/providers/openstack/errors.ts";
import { clientOf, outcome, signal } from "../../contract/contract.ts";
import { startCloud } from "../../support/cloud.ts";

// What the lab cannot show, and so the contract suite does not: the tests' handles, other versions and providers.

async function start(options = {}) {
  const cloud = await startCloud("simulator", { provisionMs: 0, ...options });
  const client = clientOf(cloud);
  const create = (fields = {}) =>
    client.octavia.loadBalancers.create({ vip_subnet_id: cloud.ids.subnet, ...fields }, signal);
  const statusOf = async ({ id }) => (await client.octavia.loadBalancers.get(id, signal)).provisioning_status;
  return { cloud, client, octavia: client.octavia, create, statusOf };
}

const nested = (pool = {}, listener = {}) => {
  const default_pool = { name: "pool", protocol: "TCP", lb_algorithm: "SOURCE_IP_PORT", ...pool };
  return { listeners: [{ protocol: "TCP", protocol_port: 80, default_pool, ...listener }] };
};

describe("provisioning", () => {
  test("is held for matching names only, until released", async () => {
    const { cloud, create, statusOf } = await start();
    const release = cloud.provisioning.hold(/slow/);
    const [slow, quick] = [await create({ name: "slow" }), await create({ name: "quick" })];
    expect([await statusOf(slow), await statusOf(quick)]).toEqual(["PENDING_CREATE", "ACTIVE"]);
    release();
    expect(await statusOf(slow)).toBe("ACTIVE");
  });

  test("fails once when told to: a create in the load balancer, a child's write in the child", async () => {
    const { cloud, octavia, create, statusOf } = await start();
    cloud.provisioning.failNext();
    const [broken, sound] = [await create(), await create()];
    cloud.provisioning.failNext();
    await octavia.listeners.create({ loadbalancer_id: sound.id, protocol: "TCP", protocol_port: 80 }, signal);
    expect([await statusOf(broken), await statusOf(sound)]).toEqual(["ERROR", "ACTIVE"]);
    expect(await octavia.listeners.list({}, signal)).toMatchObject([{ provisioning_status: "ERROR" }]);
  });
});

describe("the client", () => {
  test("waits out a busy load balancer, and refuses for good what a quota or a provider forbids", async () => {
    const { cloud, octavia, create } = await start();
    cloud.provisioning.hold();
    const rename = octavia.loadBalancers.update((await create()).id, { name: "new" }, signal);
    await expect(translating(rename)).rejects.toMatchObject({ name: "RetryLaterError" });
    const unsupported = create({ provider: "serial", ...nested() });
    await expect(translating(unsupported)).rejects.toMatchObject({ reason: "UnsupportedByProvider" });
    await cloud.setOctaviaQuota({ loadbalancer: 1 });
    await expect(translating(create())).rejects.toMatchObject({ reason: "QuotaExceeded" });
  });

  test.each([
    ["goes on after Octavia's own 500s", { faultcode: "Server", faultstring: "bad row" }, "resolved"],
    ["pauses after a proxy's 500s", "<html>down</html>", "CircuitOpenError"],
  ])("%s about one load balancer", async (_, body, expected) => {
    const { cloud, octavia } = await start();
    cloud.fault({ path: /^\/loadbalancers\/broken$/ }, { status: 500, body });
    for (let count = 0; count < 5; count++) await outcome(octavia.loadBalancers.get("broken", signal));
    const next = octavia.loadBalancers.list({}, signal).then(() => "resolved");
    expect(await next.catch(({ name }) => name)).toBe(expected);
  });

  test("does not take a proxy's 404 for a missing load balancer or secret", async () => {
    const { cloud, client, octavia } = await start();
    await client.projectID(signal);
    cloud.fault({}, { status: 404, body: { title: "Not Found", description: "The resource could not be found." } });
    expect(await outcome(octavia.loadBalancers.get("any", signal))).toBe("404 undefined");
    expect(await outcome(client.keyManager.has("secrets", "any", signal))).toBe("404 undefined");
  });

  test("lists again when the item that marked a page goes", async () => {
    const { cloud, octavia, create } = await start({ pageLimit: 1 });
    const [first, second] = [await create(), await create()];
    cloud.fault({ method: "GET", skip: 1, times: 1 }, { before: () => cloud.deleteLoadBalancer(first.id) });
    expect(await octavia.loadBalancers.list({}, signal)).toMatchObject([{ id: second.id }]);
  });

  test("tells which containers and secrets exist", async () => {
    const { cloud, client } = await start();
    const id = (await cloud.must("barbican", "POST", "/containers", {})).container_ref.split("/").at(-1);
    const has = (collection) => client.keyManager.has(collection, id, signal);
    expect([await has("containers"), await has("secrets")]).toEqual([true, false]);
  });

  test("sees from the login alone that a service is absent", async () => {
    const { cloud, client } = await start({ absentServices: ["octavia"] });
    const offered = [await client.hasService("octavia", signal), await client.hasService("barbican", signal)];
    expect(offered).toEqual([false, true]);
    expect(cloud.calls).toMatchObject([{ service: "keystone" }]);
  });
});

test("an old Octavia refuses what came later, and the client reads its shorter answers", async () => {
  const { octavia, create } = await start({ octaviaVersion: "2.4" });
  expect(await octavia.version(signal)).toBe("2.4");
  expect(await outcome(create({ tags: ["a"] }))).toBe("400 ClientFault");
  expect(await create()).toMatchObject({ tags: [], additional_vips: [] });
});

test("the ovn provider takes layer 4 with SOURCE_IP_PORT, and nothing else", async () => {
  const { create } = await start({ octaviaProvider: "ovn" });
  expect(await outcome(create(nested()))).toBe("ok");
  for (const fields of [
    nested({ lb_algorithm: "ROUND_ROBIN" }),
    nested({ protocol: "PROXY" }),
    nested({ healthmonitor: { type: "HTTP", delay: 5, timeout: 3, max_retries: 1 } }),
    nested({}, { allowed_cidrs: ["192.0.2.0/24"] }),
    nested({ protocol: "HTTP" }, { protocol: "HTTP" }),
  ]) {
    expect(await outcome(create(fields))).toBe("501 ProviderUnsupported");
  }
});

test("a Neutron without the atomic extension takes routes only as a whole list", async () => {
  const { cloud, client } = await start({ extensions: ["extraroute"] });
  const routes = [{ destination: "10.244.0.0/24", nexthop: "10.0.9.1" }];
  expect(await outcome(client.neutron.addRoutes(cloud.ids.router, routes, signal))).toBe("404 HTTPNotFound");
  await client.neutron.routers.update(cloud.ids.router, { routes }, {}, signal);
  expect(await cloud.routes()).toEqual(routes);
});

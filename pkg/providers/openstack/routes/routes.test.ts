import { setMaxListeners } from "node:events";
import { describe, expect, test } from "vitest";
import { defer } from "../../../../test/support/cleanup.ts";
import { startCloud } from "../../../../test/support/cloud.ts";
import { testEnvironment } from "../../../../test/support/environment.ts";
import { routerOf } from "../../../../test/support/routes.ts";
import { jumpingClock } from "../../../../test/support/scripted-openstack.ts";
import { RetryLaterError } from "../../../cloudprovider/errors.ts";
import { OpenStack } from "../../../openstack/openstack.ts";
import { PlanExecutor } from "../../../runtime/executor.ts";
import { NeutronRoutes } from "./routes.ts";

const { signal } = new AbortController();
setMaxListeners(0, signal);
const [A, B, A6] = ["10.244.1.0/24", "10.244.2.0/24", "fd00:244:0:1::/64"];
const STATIC = "192.168.7.0/24>10.0.9.9";
const ATOMIC = ["extraroute", "extraroute-atomic", "allowed-address-pairs"];
const PLAIN = ["extraroute", "allowed-address-pairs"];
const parsed = (text: string) => ({ destination: text.split(">")[0], nextHop: text.split(">")[1] });

async function scene(extensions = ATOMIC, routerID?: string) {
  const cloud = await startCloud("simulator", { extensions });
  const env = testEnvironment();
  const client = new OpenStack(cloud.credentials, { timeoutMs: 60_000, userAgent: "test" }, env);
  defer(() => client.close());
  const [clock, plans] = [jumpingClock(), new PlanExecutor(env)];
  const routes = new NeutronRoutes(client.neutron, routerID ?? cloud.ids.router, { clock, plans });
  return {
    ...routerOf(cloud),
    cloud,
    clock,
    plans,
    /** A port with these addresses. */
    async port(ips: string[], fields = {}) {
      const fixed_ips = ips.map((ip) => ({
        ip_address: ip,
        subnet_id: cloud.ids[ip.includes(":") ? "subnet6" : "subnet"],
      }));
      return (await cloud.create("neutron", "port", { network_id: cloud.ids.network, fixed_ips, ...fields })).id;
    },
    /** One pass. Resolves to the failures' reasons by destination, and leaves only its own calls on record. */
    async pass({ add = [], remove = [], keep = [] }) {
      cloud.clearCalls();
      const change = { add: add.map(parsed), remove: remove.map(parsed), keep: keep.map(parsed) };
      const failures = await (await routes.read(signal)).apply(change, signal);
      return Object.fromEntries(
        failures.map(({ route, error }) => [route.destination, error.reason ?? error.status ?? error]),
      );
    },
  };
}

test("the pairs of a secondary interface's port stay as they are, even if a route leads to its address", async () => {
  const it = await scene();
  const port = await it.port(["10.0.0.5"], { description: "berth-ccm.dev/cluster=any" });
  await it.setPairs(port, [B]);
  await it.setRoutes([`${B}>10.0.0.5`]);
  expect(await it.pass({ add: [`${A}>10.0.0.5`], remove: [`${B}>10.0.0.5`] })).toEqual({ [A]: "PortNotFound" });
  expect(await it.pairs(port)).toEqual([B]);
});

describe.each([
  ["atomic calls", ATOMIC, /_extraroutes$/],
  ["rewrites", PLAIN, /^\/routers\/[^/]+$/],
])("with %s", (_name, extensions, path) => {
  test("both families cost one write to the router and one to the port, and others' entries stay", async () => {
    const it = await scene(extensions);
    const port = await it.port(["10.0.0.5", "fd00:10::5"]);
    await it.setRoutes([STATIC]);
    await it.setPairs(port, ["10.0.0.200"]);
    const ours = [`${A}>10.0.0.5`, `${A6}>fd00:10::5`];

    expect(await it.pass({ add: ours })).toEqual({});
    expect(it.cloud.writes().map((call) => call.path)).toEqual([expect.stringMatching(path), `/ports/${port}`]);
    expect(await it.routes()).toEqual([...ours, STATIC].sort());
    expect(await it.pairs(port)).toEqual(["10.0.0.200", A, A6]);

    expect(await it.pass({ remove: ours })).toEqual({});
    expect(await it.routes()).toEqual([STATIC]);
    expect(await it.pairs(port)).toEqual(["10.0.0.200"]);
  });

  test("a route and a pair that someone adds meanwhile are kept", async () => {
    const it = await scene(extensions);
    const port = await it.port(["10.0.0.5"]);
    it.cloud.fault({ method: "PUT", path, times: 1 }, { before: () => it.setRoutes([STATIC]) });
    it.cloud.fault({ method: "PUT", path: /^\/ports/, times: 1 }, { before: () => it.setPairs(port, ["10.0.0.200"]) });
    expect(await it.pass({ add: [`${A}>10.0.0.5`] })).toEqual({});
    expect(await it.routes()).toEqual([`${A}>10.0.0.5`, STATIC]);
    expect(await it.pairs(port)).toEqual(["10.0.0.200", A]);
  });

  test("a lost reply makes no second route", async () => {
    const it = await scene(extensions);
    await it.port(["10.0.0.5"]);
    it.cloud.fault({ method: "PUT", path, times: 1 }, "lose-reply");
    expect(await it.pass({ add: [`${A}>10.0.0.5`] })).toEqual({});
    expect(await it.routes()).toEqual([`${A}>10.0.0.5`]);
  });

  test("a full router and a bad next hop fail only their own routes, and are asked again only later", async () => {
    const it = await scene(extensions);
    await it.port(["10.0.0.5"]);
    await it.setRoutes(Array.from({ length: 29 }, (_, index) => `172.16.${index}.0/24>10.0.9.9`));
    const [bad, fits, ...late] = ["10.244.9.0/24>192.0.2.1", `${A}>10.0.0.5`, `${B}>10.0.0.5`, `${A6}>fd00:10::5`];
    const full = { [B]: "RoutesExhausted", [A6]: "RoutesExhausted" };
    expect(await it.pass({ add: [bad, fits, ...late] })).toEqual({ "10.244.9.0/24": "InvalidRoutes", ...full });
    expect(await it.routes()).toContain(fits);

    expect(await it.pass({ keep: [fits], add: late })).toEqual(full);
    expect(it.cloud.writes()).toEqual([]);
    it.clock.skip(61_000);
    expect(await it.pass({ keep: [fits], add: late })).toEqual(full);
    expect(it.cloud.writes()).toHaveLength(2);
    expect(await it.pass({ remove: [fits], add: late })).toEqual({ [A6]: "RoutesExhausted" });
  });
});

test("a predecessor's routes and pairs are adopted with no write, and then cost two calls however many", async () => {
  const it = await scene();
  const keep = [];
  for (let host = 10; host < 30; host++) {
    await it.port([`10.0.0.${host}`], { allowed_address_pairs: [{ ip_address: `10.244.${host}.0/24` }] });
    keep.push(`10.244.${host}.0/24>10.0.0.${host}`);
  }
  await it.setRoutes(keep);
  expect(await it.pass({ keep })).toEqual({});
  expect(it.cloud.writes()).toEqual([]);
  await it.pass({ keep });
  expect(it.cloud.calls.map(({ path }) => path)).toEqual([`/routers/${it.cloud.ids.router}`, "/ports"]);
});

test("a route that was added with host bits can be removed", async () => {
  const it = await scene();
  const router = { routes: [{ destination: "10.244.1.7/24", nexthop: "10.0.0.5" }] };
  await it.cloud.must("neutron", "PUT", `/routers/${it.cloud.ids.router}/add_extraroutes`, { router });
  expect(await it.pass({ remove: [`${A}>10.0.0.5`] })).toEqual({});
  expect(await it.routes()).toEqual([]);
});

test("a missing pair is restored once the port's lock is free", async () => {
  const it = await scene();
  const port = await it.port(["10.0.0.5"]);
  await it.setRoutes([`${A}>10.0.0.5`]);
  let pass: Promise<object>;
  const run = async () => {
    pass = it.pass({ keep: [`${A}>10.0.0.5`] });
    await expect.poll(() => it.plans.report().plans.flatMap(({ steps }) => Object.values(steps))).toContain("ready");
    expect(it.cloud.writes()).toEqual([]);
  };
  await it.plans.execute({ name: "other", steps: [{ name: "hold", locks: [`port/${port}`], run }] }, signal);
  expect(await pass).toEqual({});
  expect(await it.pairs(port)).toEqual([A]);
});

test("a changed next hop takes its pair along, unless it is on the same port", async () => {
  const it = await scene();
  const [first, second] = [await it.port(["10.0.0.5", "10.0.0.6"]), await it.port(["10.0.0.7"])];
  await it.pass({ add: [`${A}>10.0.0.5`] });
  await it.pass({ remove: [`${A}>10.0.0.5`], add: [`${A}>10.0.0.6`] });
  expect(it.cloud.writes().filter(({ path }) => path.startsWith("/ports"))).toEqual([]);
  await it.pass({ remove: [`${A}>10.0.0.6`], add: [`${A}>10.0.0.7`] });
  expect([await it.routes(), await it.pairs(first), await it.pairs(second)]).toEqual([[`${A}>10.0.0.7`], [], [A]]);
});

test("a route stays until its pair is gone, so that the pair is not forgotten", async () => {
  const it = await scene();
  const port = await it.port(["10.0.0.5"]);
  const routes = [`${A}>10.0.0.5`];
  await it.pass({ add: routes });
  it.cloud.fault({ method: "PUT", path: /^\/ports/, times: 1 }, { status: 500 });
  expect(await it.pass({ remove: routes })).toEqual({ [A]: 500 });
  expect(await it.routes()).toEqual(routes);
  expect(await it.pass({ remove: routes })).toEqual({});
  expect([await it.routes(), await it.pairs(port)]).toEqual([[], []]);
});

test("a pair that could not be moved along with its route is removed by a later pass", async () => {
  const it = await scene();
  const [first, second] = [await it.port(["10.0.0.5"]), await it.port(["10.0.0.7"])];
  await it.pass({ add: [`${A}>10.0.0.5`] });
  it.cloud.fault({ method: "PUT", path: new RegExp(first), times: 2 }, { status: 500 });
  await it.pass({ remove: [`${A}>10.0.0.5`], add: [`${A}>10.0.0.7`] });
  expect([await it.routes(), await it.pairs(first)]).toEqual([[`${A}>10.0.0.7`], [A]]);
  for (const left of [[A], []]) {
    expect(await it.pass({ keep: [`${A}>10.0.0.7`] })).toEqual({});
    expect([await it.pairs(first), await it.pairs(second)]).toEqual([left, [A]]);
  }
});

test("a removal that lands after its route was made again changes nothing", async () => {
  const it = await scene();
  await it.port(["10.0.0.5"]);
  const routes = [`${A}>10.0.0.5`];
  await it.pass({ add: routes });
  const late = async () => {
    await it.pass({ remove: routes });
    await it.pass({ add: routes });
    // The sender has given up, and so never follows the write with another.
    it.cloud.fault({ method: "GET", path: /^\/routers/ }, { status: 500 });
  };
  it.cloud.fault({ method: "PUT", path: /^\/routers/, times: 1 }, { before: late });
  await it.pass({ remove: routes });
  expect(await it.routes()).toEqual(routes);
});

test.each([
  ["has no port security", ATOMIC, { port_security_enabled: false, security_groups: [] }],
  ["has a pair for all pods", ATOMIC, { allowed_address_pairs: [{ ip_address: "10.244.0.0/16" }] }],
  ["is in a cloud without address pairs", ["extraroute-atomic"], {}],
])("a port that %s is never written to", async (_name, extensions, fields) => {
  const it = await scene(extensions);
  await it.port(["10.0.0.5"], fields);
  for (const action of ["add", "remove"]) {
    expect(await it.pass({ [action]: [`${A}>10.0.0.5`] })).toEqual({});
    expect(it.cloud.writes().map(({ path }) => path.split("/")[1])).toEqual(["routers"]);
  }
});

test("a full port, and an address that only another network has, fail only their own routes", async () => {
  const it = await scene();
  const allowed_address_pairs = Array.from({ length: 10 }, (_, index) => ({ ip_address: `10.0.8.${index}` }));
  await it.port(["10.0.0.5"], { allowed_address_pairs });
  const good = await it.port(["fd00:10::5"]);
  const { id: network_id } = await it.cloud.create("neutron", "network", { name: "other" });
  const { id: subnet_id } = await it.cloud.create("neutron", "subnet", {
    network_id,
    ip_version: 4,
    cidr: "10.0.0.0/24",
  });
  await it.port([], { network_id, fixed_ips: [{ subnet_id, ip_address: "10.0.0.6" }] });

  const routes = [`${A}>10.0.0.5`, `${B}>10.0.0.6`, `${A6}>fd00:10::5`];
  const failures = { [A]: "AddressPairsExhausted", [B]: "PortNotFound" };
  expect(await it.pass({ add: routes })).toEqual(failures);
  expect(await it.pairs(good)).toEqual([A6]);
  expect(await it.pass({ keep: routes })).toEqual(failures);
  expect(it.cloud.writes()).toEqual([]);
});

test.each([/^\/routers/, /^\/ports/])("a failed read of %s ends the pass before any write", async (path) => {
  const it = await scene();
  await it.setRoutes([`${A}>10.0.0.5`]);
  it.cloud.fault({ method: "GET", path }, { status: 500 });
  await expect(it.pass({ remove: [`${A}>10.0.0.5`] })).rejects.toMatchObject({ status: 500 });
  expect(it.cloud.writes()).toEqual([]);
});

test("being told to slow down is a wait, and no route's failure", async () => {
  const it = await scene();
  it.cloud.fault({ method: "PUT" }, { status: 429, headers: { "retry-after": "30" } });
  await expect(it.pass({ add: [`${A}>10.0.0.5`] })).rejects.toBeInstanceOf(RetryLaterError);
});

test("a wrong router-id and a Neutron without extra routes are errors that name the fix", async () => {
  await expect((await scene(ATOMIC, crypto.randomUUID())).pass({})).rejects.toThrow("correct [Route] router-id");
  await expect((await scene([])).pass({})).rejects.toThrow("lacks the extension extraroute");
});

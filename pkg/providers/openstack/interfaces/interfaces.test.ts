import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { addNetwork, signal } from "../../../../test/contract/contract.ts";
import { startCloud } from "../../../../test/support/cloud.ts";
import { ending, interfacesOf } from "../../../../test/support/cloud-interfaces.ts";
import { jumpingClock } from "../../../../test/support/scripted-openstack.ts";

setMaxListeners(0, signal);
const ATTACH = { method: "POST", path: /os-interface$/ };

let cloud;
let server;
let clock;
let interfaces;
let cluster;
let create;
let attached;
beforeAll(async () => void (cloud = await startCloud("simulator")));
beforeEach(async () => {
  cloud.clearFaults();
  Object.assign(cloud.world.settings, { settleMs: 0, virtualFunctions: 32 });
  await cloud.setQuota({ port: -1 });
  server = await cloud.createServer("node");
  clock = jumpingClock();
  ({ interfaces, cluster, create, attached } = interfacesOf(cloud, { clock }));
  cloud.clearCalls();
});

const calls = () =>
  cloud.calls
    .splice(0)
    .filter(({ service }) => service !== "keystone")
    .map(({ method, path }) => `${method} ${path}`)
    .sort();
const edit = ({ id }, port) => cloud.must("neutron", "PUT", `/ports/${id}`, { port });
const change = (action: string, { id }) =>
  ending(
    action === "update" ? interfaces.update(id, { securityGroupIDs: [] }, signal) : interfaces[action](id, signal),
  );

describe("resolving", () => {
  test.each([
    [{ network: { name: "NODES" } }, "NetworkNotFound", '"NODES"'],
    [{ network: { name: " " } }, "NetworkNotFound", '" "'],
    [{ subnet: { id: "a&b" } }, "SubnetNotFound", '"a&b"'],
    [{ network: { name: "nodes" }, securityGroups: [{ name: "none" }] }, "SecurityGroupNotFound", '"none"'],
  ])("%j is refused with %s", async (request, reason, named) => {
    const refusal = { reason, message: expect.stringContaining(named) };
    await expect(interfaces.resolve(request, signal)).rejects.toMatchObject(refusal);
  });

  test("an ambiguous name is refused with its bearers' IDs, until one is left", async () => {
    const [a, b] = await Promise.all([1, 2].map(() => cloud.create("neutron", "network", { name: "twin" })));
    const resolve = () => interfaces.resolve({ network: { name: "twin" } }, signal);
    const message = expect.stringContaining([a.id, b.id].sort().join(", "));
    await expect(resolve()).rejects.toMatchObject({ reason: "AmbiguousName", message });
    await cloud.must("neutron", "DELETE", `/networks/${b.id}`);
    clock.skip(10_000);
    expect((await resolve()).networkID).toBe(a.id);
  });

  test("a hundred askers cost what one does", async () => {
    await Promise.all(Array.from({ length: 100 }, () => interfaces.resolve({ subnet: { name: "nodes-v4" } }, signal)));
    expect(calls()).toEqual(["GET /networks", "GET /security-groups", "GET /subnets"]);
  });

  test("an outage is not taken for an unknown name", async () => {
    cloud.fault({ service: "neutron" }, { status: 404, body: "<h1>Not Found</h1>" });
    expect(await ending(interfaces.resolve({ network: { name: "nodes" } }, signal))).toBe("ApiError");
  });
});

describe("reading", () => {
  test("one listing of three calls tells whose each port is, and which servers exist", async () => {
    const own = await attached(server);
    const free = await create(server, { slot: "storage/data/1" });
    const theirs = await interfacesOf(cloud).attached(server);
    calls();
    const listing = await interfaces.list(signal);
    expect(calls()).toEqual(["GET /ports", "GET /servers/detail", "GET /subnets"]);
    const ports = listing.portsOf(server.providerID);
    const marks = { [server.portID]: "none", [own.id]: "own", [free.id]: "own", [theirs.id]: "other" };
    expect(Object.fromEntries(ports.map(({ id, mark }) => [id, mark.kind]))).toEqual(marks);
    expect(await interfaces.portsOf(server.providerID, signal)).toEqual(ports);
    expect(listing.own).toHaveLength(2);
    expect(listing.get(own.id).addresses.map(({ prefixLength }) => prefixLength)).toEqual([16, 64]);
    expect([server.id, randomUUID()].map((id) => listing.hasServer(`openstack:///${id}`))).toEqual([true, false]);
  });

  test.each([/^\/ports/, /^\/servers/, /^\/subnets/])("there is no listing while %s fails", async (path) => {
    cloud.fault({ path }, { status: 500 });
    expect(await ending(interfaces.list(signal))).toBe("ApiError");
  });

  test("every spelling of a providerID means the same server", async () => {
    const providerID = `openstack://RegionOne/${server.id.toUpperCase()}`;
    expect((await create({ providerID })).mark.providerID).toBe(server.providerID);
    expect([providerID, "aws:///i-1", ""].map((each) => interfaces.canonical(each))).toEqual([
      server.providerID,
      undefined,
      undefined,
    ]);
  });

  test("a server is not gone on a bare 404, or for a providerID that means nothing here", async () => {
    expect(await ending(interfaces.isGone("openstack:///mangled", signal))).toBe("InvalidProviderID");
    cloud.fault({ service: "nova" }, { status: 404, body: "<h1>Not Found</h1>" });
    expect(await ending(interfaces.isGone(server.providerID, signal))).toBe("ApiError");
  });
});

describe("going up", () => {
  test("a port whose create was not answered is found again", async () => {
    cloud.fault({ method: "POST", path: /^\/ports/ }, "lose-reply");
    expect(await ending(create(server))).toBe("UnreachableError");
    expect(
      (await interfaces.portsOf(server.providerID, signal)).filter(({ mark }) => mark.kind === "own"),
    ).toHaveLength(1);
  });

  test("a full subnet, a spent quota and a host without functions each have their reason", async () => {
    const tiny = { networkID: (await addNetwork(cloud, "10.30.0.0/30")).network_id };
    await create(server, tiny);
    expect(await ending(create(server, tiny))).toBe("AddressesExhausted");
    cloud.world.settings.virtualFunctions = 0;
    expect(await ending(attached(server, { vnicType: "direct" }))).toBe("NoFreeVirtualFunction");
    await cloud.setQuota({ port: 1 });
    expect(await ending(create(server))).toBe("QuotaExceeded");
  });

  test("an attach that was not answered counts if it landed, and is not sent again", async () => {
    cloud.fault(ATTACH, "lose-reply");
    const port = await attached(server);
    expect(await interfaces.attach(port.id, signal)).toMatchObject({ attachedTo: server.providerID });
    expect(calls().filter((call) => call.endsWith("os-interface"))).toHaveLength(1);
  });

  test("a failed hot-plug keeps the port", async () => {
    const port = await create(server);
    cloud.fault(ATTACH, { status: 500, body: { computeFault: { message: "Failed to attach network adapter" } } });
    expect(await change("attach", port)).toBe("ApiError");
    expect(await interfaces.get(port.id, signal)).toEqual(port);
  });

  test("a port that another server takes first is in use, and is no reason to wait", async () => {
    const [port, rival] = [await create(server), await cloud.createServer("rival")];
    cloud.fault(ATTACH, { before: () => cloud.attachPort(rival.id, port.id) });
    expect(await change("attach", port)).toBe("PortInUse");
  });

  test("a busy server is a wait", async () => {
    const [on, off] = [await attached(server), await create(server)];
    await cloud.lockServer(server.id);
    expect([await change("attach", off), await change("detach", on)]).toEqual(["RetryLaterError", "RetryLaterError"]);
  });

  test("filtering that is already in place is not written", async () => {
    const { id, securityGroupIDs } = await create(server);
    calls();
    await interfaces.update(id, { portSecurity: true, securityGroupIDs }, signal);
    expect(calls()).toEqual([`GET /ports/${id}`]);
  });
});

describe("going down", () => {
  test.each([
    ["no mark", () => ({ name: "", description: "" }), ["update", "attach", "detach", "delete"]],
    ["another cluster's mark", () => ({ description: `berth-ccm.dev/cluster=${cluster.id}0` })],
    ["half a mark", () => ({ name: "mine" })],
  ])(
    "a port with %s is never changed",
    async (_, fields, actions = ["update", "attach", "detach", "delete", "disown"]) => {
      const port = await create(server);
      await edit(port, fields());
      cloud.clearCalls();
      for (const action of actions) expect(await change(action, port)).toBe("PortNotOwned");
      expect(cloud.writes()).toEqual([]);
    },
  );

  test("a port on another server is left there", async () => {
    const port = await create(server);
    await cloud.attachPort((await cloud.createServer("rival")).id, port.id);
    cloud.clearCalls();
    for (const action of ["attach", "detach", "delete", "disown"]) expect(await change(action, port)).toBe("PortInUse");
    expect(cloud.writes()).toEqual([]);
  });

  test("a port that is attached between the look and the delete survives", async () => {
    const port = await create(server);
    cloud.fault({ method: "DELETE", times: 1 }, { before: () => cloud.attachPort(server.id, port.id) });
    expect(await change("delete", port)).toBe("PortInUse");
    expect(await interfaces.get(port.id, signal)).toBeDefined();
  });

  test("a slow detach is a wait, and the port cannot be deleted before it ends", async () => {
    const port = await attached(server);
    cloud.world.settings.settleMs = 120_000;
    expect([await change("detach", port), await change("delete", port)]).toEqual(["RetryLaterError", "PortInUse"]);
    cloud.world.skip(120_000);
    expect([await change("detach", port), await change("delete", port)]).toEqual(["ok", "ok"]);
  });

  test("a port that still names a deleted server is released, and releasing it again succeeds", async () => {
    const port = await create(server);
    await cloud.deleteServer(server.id);
    await edit(port, { device_id: server.id, device_owner: "compute:az1" });
    for (const action of ["detach", "delete", "detach", "delete", "disown"])
      expect(await change(action, port)).toBe("ok");
    expect(await change("attach", port)).toBe("PortNotFound");
  });
});

import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { clientOf, contractCloud, idsOf, signal, verdict } from "./contract.ts";

let cloud;
let nova;
let neutron;
/** These are only read; a test that changes a server makes its own. */
let node;
let servers;
beforeAll(async () => {
  cloud = await contractCloud();
  ({ nova, neutron } = clientOf(cloud));
  const details = { zone: "az2", flavor: "m1.large", metadata: { hostname: "one" }, tags: ["a"], floatingIP: true };
  servers = await Promise.all([
    cloud.createServer("node.1", details),
    ...["NODE.1", "node.10", "node-1"].map((name) => cloud.createServer(name, { networks: [] })),
  ]);
  [node] = servers;
});

const at = (version) => (version ? { "openstack-api-version": `compute ${version}` } : {});
const raw = (path, version?) => cloud.api("nova", "GET", path, undefined, at(version));
const names = async (query, version?) =>
  (await raw(`/servers/detail?${query}`, version)).body.servers.map(({ name }) => name).sort();

describe("a server", () => {
  test("shows its zone, flavor, metadata and addresses by network name", async () => {
    const server = await nova.getServer(node.id, signal);
    expect(server).toMatchObject({
      status: "ACTIVE",
      metadata: { hostname: "one" },
      "OS-EXT-AZ:availability_zone": "az2",
    });
    expect(await nova.getFlavor(server.flavor.id, signal)).toMatchObject({ name: "m1.large" });
    expect(server.addresses.nodes.map((entry) => `${entry["OS-EXT-IPS:type"]} ${entry.addr}`).sort()).toEqual([
      `fixed ${node.address}`,
      `fixed ${node.address6}`,
      `floating ${node.floatingAddress}`,
    ]);
    const ports = await neutron.ports.list({ device_id: node.id }, signal);
    expect(ports).toMatchObject([{ status: "ACTIVE", device_owner: "compute:az2" }]);
  });

  test("shows more, and less, at later microversions", async () => {
    const show = async (version) => (await raw(`/servers/${node.id}`, version)).body.server;
    expect(await show(undefined)).not.toHaveProperty("tags");
    expect((await show("2.26")).tags).toEqual(["a"]);
    const { flavor } = await show("2.47");
    expect([flavor.original_name, flavor.id]).toEqual(["m1.large", undefined]);
    expect(await show("2.89")).not.toHaveProperty(["OS-EXT-SRV-ATTR:hostname"]);
    expect((await show("2.90"))["OS-EXT-SRV-ATTR:hostname"]).toBe("node-1");
    expect(verdict(await raw(`/servers/${node.id}`, "2.94"))).toBe("406 computeFault");
  });

  test("refuses a slash in a tag or a metadata key, and a long value", async () => {
    const put = async (part, value) =>
      verdict(await cloud.api("nova", "PUT", `/servers/${node.id}/${part}`, { [part]: value }, at("2.26")));
    expect(await put("tags", ["a/b"])).toBe("400 badRequest");
    expect(await put("metadata", { "a/b": "c" })).toBe("400 badRequest");
    expect(await put("metadata", { a: "x".repeat(256) })).toBe("400 badRequest");
  });

  test("of another project looks like one that does not exist", async () => {
    const theirs = clientOf(await cloud.newProject({ bare: true })).nova;
    expect(await theirs.getServer(node.id, signal)).toBeUndefined();
    expect(await theirs.listServers(signal)).toEqual([]);
    expect(await nova.getServer(randomUUID(), signal)).toBeUndefined();
    expect(await nova.getFlavor(randomUUID(), signal)).toBeUndefined();
  });

  test("is not taken for gone on the 404 that a wrong path gives", async () => {
    const { status, body } = await cloud.api("nova", "GET", "/harbours", undefined, { accept: "*/*" });
    expect({ status, body }).toEqual({ status: 404, body: expect.stringContaining("<html>") });
    cloud.fault({ service: "nova", times: 1 }, { status, body });
    await expect(nova.getServer(node.id, signal)).rejects.toMatchObject({ status: 404, kind: undefined });
  });
});

describe("a list", () => {
  test("reads a name as a case-blind expression, which the client escapes and checks", async () => {
    expect(await names("name=node.1")).toEqual(["NODE.1", "node-1", "node.1", "node.10"]);
    expect(await names(`name=${encodeURIComponent("^node[.]1$")}`)).toEqual(["NODE.1", "node.1"]);
    expect(verdict(await raw("/servers?name=("))).toBe("400 badRequest");
    expect(await nova.serversNamed("node.1", signal)).toMatchObject([{ id: node.id }]);
    expect(await nova.serversNamed("(", signal)).toEqual([]);
  });

  test("ignores the filters that it does not know", async () => {
    for (const query of ["colour=red", `uuid=${node.id}`, "tags=a"]) expect(await names(query)).toHaveLength(4);
    expect(await names("tags=a", "2.26")).toEqual(["node.1"]);
    expect(verdict(await raw("/servers?colour=red", "2.75"))).toBe("400 badRequest");
  });

  test("is followed to its end, which after a full page is an empty one", async () => {
    const capPage = (call) => {
      if (!call.query.includes("limit=")) call.query += "&limit=2";
    };
    onTestFinished(cloud.fault({ service: "nova" }, { before: capPage }));
    cloud.clearCalls();
    expect(idsOf(await nova.listServers(signal))).toEqual(idsOf(servers));
    expect(cloud.calls.filter(({ service }) => service === "nova")).toHaveLength(3);
  });

  test("refuses an unknown marker, and a member's look at deleted servers", async () => {
    expect(verdict(await raw(`/servers?marker=${randomUUID()}`))).toBe("400 badRequest");
    expect(verdict(await raw("/servers?status=DELETED"))).toBe("403 forbidden");
  });

  test("of changes misses a new tag, but not new metadata", async () => {
    const { id } = servers[3];
    const latest = Math.max(...(await raw("/servers/detail")).body.servers.map(({ updated }) => Date.parse(updated)));
    await expect.poll(() => Date.now()).toBeGreaterThan(latest + 2000);
    const since = `changes-since=${new Date(latest + 1000).toISOString()}`;
    await cloud.must("nova", "PUT", `/servers/${id}/tags`, { tags: ["b"] }, at("2.26"));
    expect(await names(since)).not.toContain("node-1");
    await cloud.must("nova", "POST", `/servers/${id}/metadata`, { metadata: { b: "c" } });
    expect(await names(since)).toContain("node-1");
  });
});

describe("over its life a server", () => {
  test("keeps its addresses when stopped and shelved, but loses its zone, and its port can be deleted", async () => {
    const { id, portID } = await cloud.createServer("resting");
    onTestFinished(() => cloud.deleteServer(id));
    const { addresses } = await nova.getServer(id, signal);
    const state = (status, zone) => ({ status, addresses, "OS-EXT-AZ:availability_zone": zone });
    await cloud.stopServer(id);
    expect(await nova.getServer(id, signal)).toMatchObject(state("SHUTOFF", "az1"));
    const again = await cloud.api("nova", "POST", `/servers/${id}/action`, { "os-stop": null });
    expect(verdict(again)).toBe("409 conflictingRequest");
    await cloud.shelveServer(id);
    // Nova clears the zone a moment after it sets the status.
    await expect.poll(() => nova.getServer(id, signal)).toMatchObject(state("SHELVED_OFFLOADED", ""));
    expect(verdict(await cloud.api("neutron", "DELETE", `/ports/${portID}`))).toBe("204");
  });

  test("takes its own ports with it, leaves those that it was given, and stays among the changes", async () => {
    const network_id = cloud.ids.network;
    const given = await neutron.ports.create({ network_id }, signal);
    const { id } = await cloud.createServer("doomed", { networks: [{ uuid: network_id }, { port: given.id }] });
    const attached = idsOf(await neutron.ports.list({ device_id: id }, signal));
    expect(attached).toHaveLength(2);
    await cloud.deleteServer(id);

    expect(await nova.getServer(id, signal)).toBeUndefined();
    expect(await neutron.ports.list({ id: attached }, signal)).toMatchObject([{ id: given.id, device_id: "" }]);
    expect(await names("name=doomed&deleted=true")).toEqual([]);
    const changed = (await raw("/servers/detail?name=doomed&changes-since=2020-01-01")).body.servers;
    // It usually shows no addresses, but a late event from Neutron can put them back.
    expect(changed.map(({ status }) => status)).toEqual(["DELETED"]);
    expect(verdict(await raw(`/servers?marker=${id}`))).toBe("200");
  });
});

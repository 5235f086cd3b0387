import { randomUUID } from "node:crypto";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { addNetwork, addressesOf, clientOf, contractCloud, idsOf, signal, verdict } from "./contract.ts";

let cloud;
let neutron;
let network_id;
let ports;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  ({ neutron } = clientOf(cloud));
  ({ network_id } = await addNetwork(cloud, "10.1.0.0/24"));
  const fields = [
    { name: "web", description: "berth a&b=c" },
    { name: "WEB", description: "BERTH A&B=C " },
    { name: "web-2", description: "berth a&b=c and more" },
    { name: "attached", device_id: "device" },
  ];
  ({ ports } = await cloud.must("neutron", "POST", "/ports", { ports: fields.map((it) => ({ network_id, ...it })) }));
});
beforeEach(() => cloud.clearCalls());

const raw = (path) => cloud.api("neutron", "GET", path);
const names = async (query) => (await cloud.list("neutron", "ports", query)).map(({ name }) => name).sort();
const listCalls = () => cloud.calls.filter(({ path }) => path === "/ports");

describe("pages", () => {
  test("are followed to the end, which after a full page is an empty one", async () => {
    expect(idsOf(await neutron.ports.list({ limit: 2 }, signal))).toEqual(idsOf(ports));
    expect(listCalls()).toHaveLength(3);
  });

  test("keep the filters", async () => {
    const wanted = idsOf(ports).filter((_, index) => index % 2 === 0);
    expect(idsOf(await neutron.ports.list({ id: wanted, limit: 1 }, signal))).toEqual(wanted);
  });

  test("link both ways, and only when there is a limit", async () => {
    expect((await raw("/ports?limit=2")).body.ports_links.map(({ rel }) => rel)).toEqual(["next", "previous"]);
    expect(Object.keys((await raw("/ports")).body)).toEqual(["ports"]);
  });

  test("start again when the marker's port is deleted in between", async () => {
    const extra = await cloud.create("neutron", "port", { network_id });
    const all = idsOf([...ports, extra]);
    const before = () => cloud.must("neutron", "DELETE", `/ports/${extra.id}`);
    cloud.fault({ path: /^\/ports$/, skip: 1, times: 1 }, { before });
    expect(idsOf(await neutron.ports.list({ limit: all.indexOf(extra.id) + 1 }, signal))).toEqual(idsOf(ports));
    expect(listCalls()[1].status).toBe(404);
  });

  test("give an error, never a part, when a later one fails", async () => {
    cloud.fault({ path: /^\/ports$/, skip: 1, times: 1 }, { status: 500 });
    await expect(clientOf(cloud).neutron.ports.list({ limit: 2 }, signal)).rejects.toMatchObject({ status: 500 });
  });
});

describe("filters", () => {
  test("match whole names and descriptions loosely, and the client compares again", async () => {
    expect(await names("name=web")).toEqual(["WEB", "web"]);
    expect(await names(`description=${encodeURIComponent("berth a&b=c")}`)).toEqual(["WEB", "web"]);
    expect(await neutron.ports.list({ name: "web" }, signal)).toMatchObject([{ id: ports[0].id }]);
    expect(await neutron.ports.list({ description: "berth a&b=c" }, signal)).toMatchObject([{ id: ports[0].id }]);
  });

  test("take an empty value for a real one, so the client refuses to send it", async () => {
    expect(await names("device_id=")).toEqual(["WEB", "web", "web-2"]);
    await expect(neutron.ports.list({ device_id: "" }, signal)).rejects.toMatchObject({ name: "UnsafeRequestError" });
  });

  test("find a port by its device or its address", async () => {
    expect(await neutron.ports.list({ device_id: "device" }, signal)).toMatchObject([{ name: "attached" }]);
    const fixed_ips = `ip_address=${addressesOf(ports[2])[0]}`;
    expect(await neutron.ports.list({ fixed_ips }, signal)).toMatchObject([{ name: "web-2" }]);
  });

  test.each(["colour", "changed_since"])("that are unknown, such as %s, are refused", async (key) => {
    await expect(neutron.ports.list({ [key]: "2020-01-01" }, signal)).rejects.toMatchObject({ status: 400 });
  });

  test("with more IDs than a URL holds are split by the client", async () => {
    const id = [...Array.from({ length: 250 }, () => randomUUID()), ...idsOf(ports)];
    expect(await raw(`/ports?id=${id.join("&id=")}`)).toMatchObject({ status: 414, body: "" });
    expect(idsOf(await neutron.ports.list({ id }, signal))).toEqual(idsOf(ports));
  });

  test("narrow the attributes to `fields`, ignoring those that do not exist", async () => {
    expect((await raw("/ports?name=web-2&fields=name&fields=trunk_details")).body.ports).toEqual([{ name: "web-2" }]);
  });
});

describe("tags", () => {
  const tag = (method, suffix, body?, headers?) =>
    cloud.api("neutron", method, `/ports/${ports[0].id}/tags${suffix}`, body, headers);

  test("are dropped from a port's create, and refused in any other create or update", async () => {
    const port = await cloud.create("neutron", "port", { network_id, tags: ["mine"] });
    expect(port.tags).toEqual([]);
    const refused = [
      await cloud.api("neutron", "PUT", `/ports/${port.id}`, { port: { tags: ["mine"] } }),
      await cloud.api("neutron", "POST", "/networks", { network: { tags: ["mine"] } }),
    ];
    expect(refused.map(verdict)).toEqual(["400 HTTPBadRequest", "400 HTTPBadRequest"]);
    await cloud.must("neutron", "DELETE", `/ports/${port.id}`);
  });

  test("are found with a slash in them, but not with a comma", async () => {
    await tag("PUT", "", { tags: ["a/b", "c,d"] });
    expect(await names("tags=a/b")).toEqual(["web"]);
    expect(await names("tags=c,d")).toEqual([]);
    expect(await names("not-tags=a/b")).toEqual(["WEB", "attached", "web-2"]);
    expect((await tag("DELETE", "/a%2Fb")).status).toBe(404);
  });

  test("lose a .json suffix in a path, and raise the revision", async () => {
    const { revision_number } = await neutron.ports.get(ports[0].id, signal);
    await tag("PUT", "/zz.json");
    const { port } = (await raw(`/ports/${ports[0].id}`)).body;
    expect(port.tags).toContain("zz");
    expect(port.revision_number).toBeGreaterThan(revision_number);
  });

  test("cannot be set with If-Match, even at the current revision", async () => {
    const { revision_number } = await neutron.ports.get(ports[0].id, signal);
    const reply = await tag("PUT", "/guarded", undefined, { "if-match": `revision_number=${revision_number}` });
    expect(reply.status).toBe(500);
  });
});

describe("a member", () => {
  test("gets the same 404 for another project's port as for a deleted one", async () => {
    const stranger = await cloud.newProject({ bare: true });
    const { ports: theirs } = clientOf(stranger).neutron;
    expect(await theirs.list({}, signal)).toEqual([]);
    expect(await theirs.get(ports[0].id, signal)).toBeUndefined();
    await theirs.delete(ports[0].id, {}, signal);
    expect(await neutron.ports.get(ports[0].id, signal)).toBeDefined();
  });

  test("gets a 404 of another type for a wrong path", async () => {
    expect(verdict(await raw(`/ports/${randomUUID()}`))).toBe("404 PortNotFound");
    expect(verdict(await raw("/harbours"))).toBe("404 HTTPNotFound");
  });

  test.each(["ports", "floatingIPs", "subnets", "networks"])("is told of missing %s by undefined", async (kind) => {
    expect(await neutron[kind].get(randomUUID(), signal)).toBeUndefined();
  });

  test("sees the external network's subnet IDs, but not its subnets", async () => {
    const { publicNetwork: id, publicSubnet } = cloud.ids;
    const external = await neutron.networks.list({ "router:external": true, id }, signal);
    expect(external).toMatchObject([{ id, subnets: [publicSubnet] }]);
    expect(await neutron.subnets.list({ network_id: id }, signal)).toEqual([]);
    expect(await neutron.subnets.list({ network_id }, signal)).toMatchObject([{ cidr: "10.1.0.0/24", ip_version: 4 }]);
  });

  test("can ask for an extension", async () => {
    expect(verdict(await raw("/extensions/allowed-address-pairs"))).toBe("200");
    const missing = await raw("/extensions/tag-ports-during-bulk-creation");
    expect(missing).toMatchObject({ status: 404, body: { code: "404 Not Found" } });
  });
});

import { setMaxListeners } from "node:events";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { addNetwork, clientOf, signal } from "../../../../test/contract/contract.ts";
import { startCloud } from "../../../../test/support/cloud.ts";
import { interfacesOf } from "../../../../test/support/cloud-interfaces.ts";
import { jumpingClock } from "../../../../test/support/scripted-openstack.ts";
import { OpenStackInstances } from "../instances/instances.ts";

setMaxListeners(0, signal);
const networking = {
  publicNetworkNames: [],
  internalNetworkNames: [],
  ipv6SupportDisabled: false,
  addressSortOrder: [],
};

let cloud;
let storage;
let server;
let usual;
beforeAll(async () => {
  cloud = await startCloud("simulator", { settleMs: 0 });
  storage = { networkID: (await addNetwork(cloud, "10.20.0.0/24")).network_id };
});
beforeEach(async () => {
  cloud.clearFaults();
  server = await cloud.createServer("node", { floatingIP: true });
  usual = [server.address, server.address6, server.floatingAddress];
});

/** Makes one service go on saying what it says now, as a cache or an earlier read does. */
async function freeze(service: "nova" | "neutron") {
  const bodies =
    service === "nova"
      ? [
          [/^\/servers\/detail$/, await cloud.must("nova", "GET", "/servers/detail")],
          [new RegExp(`^/servers/${server.id}$`), await cloud.must("nova", "GET", `/servers/${server.id}`)],
        ]
      : [[/^\/ports$/, await cloud.must("neutron", "GET", `/ports?device_id=${server.id}`)]];
  for (const [path, body] of bodies) cloud.fault({ service, method: "GET", path }, { status: 200, body });
}

describe.each([
  ["alone", 1],
  ["in a crowd", 8],
])("a Node that is looked up %s by a new leader", (_, callers) => {
  async function addresses(shown: string[] = [], inUse = true) {
    const settings = { auth: cloud.credentials, networking, regionalProviderID: false, interfaces: { inUse } };
    const instances = new OpenStackInstances(clientOf(cloud), settings, jumpingClock());
    const options = { maxAgeMs: 0, known: shown.map((address) => ({ type: "InternalIP", address })) };
    const node = { name: "node", providerID: server.providerID };
    cloud.clearCalls();
    const lookups = await Promise.all(Array.from({ length: callers }, () => instances.describe(node, options, signal)));
    expect(cloud.calls.some(({ path }) => path === "/servers/detail")).toBe(callers > 1);
    return lookups.at(-1).instance.addresses.map(({ address }) => address);
  }

  test("shows no address of a created port, on its own network or another, nor its floating IP", async () => {
    const { attached } = interfacesOf(cloud);
    await attached(server, storage);
    const beside = await attached(server, { subnetID: cloud.ids.subnet });
    await cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork, port_id: beside.id });
    expect(await addresses()).toEqual(usual);
  });

  test("loses such an address if a predecessor had put it there", async () => {
    const [{ address }] = (await interfacesOf(cloud).attached(server, storage)).addresses;
    expect(await addresses([address])).toEqual(usual);
  });

  test("does not show a port that was attached after Neutron was read", async () => {
    await freeze("neutron");
    await interfacesOf(cloud).attached(server, storage);
    expect(await addresses()).toEqual(usual);
  });

  test.each(["delete", "disown"])("does not show a port that Nova still lists after detach and %s", async (end) => {
    const { interfaces, attached } = interfacesOf(cloud, { clock: jumpingClock() });
    const { id } = await attached(server, storage);
    await freeze("nova");
    await interfaces.detach(id, signal);
    await interfaces[end](id, signal);
    expect(await addresses()).toEqual(usual);
  });

  test("is not described from Nova alone when the ports cannot be listed", async () => {
    await interfacesOf(cloud).attached(server, storage);
    cloud.fault({ path: /^\/ports$/ }, { status: 403 });
    await expect(addresses()).rejects.toMatchObject({ status: 403 });
  });

  test("shows a port that a user attached, and keeps it when only Nova lists it", async () => {
    const port = await cloud.create("neutron", "port", { network_id: storage.networkID });
    const [{ ip_address }] = port.fixed_ips;
    await cloud.attachPort(server.id, port.id);
    expect(await addresses()).toContain(ip_address);
    await freeze("nova");
    await cloud.detachPort(server.id, port.id);
    expect(await addresses([ip_address])).toContain(ip_address);
  });

  test("has the address of a port that only Nova shows, in a cluster that uses no interfaces", async () => {
    const port = await cloud.create("neutron", "port", { network_id: storage.networkID });
    await freeze("neutron");
    await cloud.attachPort(server.id, port.id);
    expect(await addresses([], false)).toContain(port.fixed_ips[0].ip_address);
  });

  test("has Nova's addresses in a cloud that hides its ports", async () => {
    cloud.fault({ path: /^\/ports$/ }, { status: 200, body: { ports: [] } });
    expect((await addresses()).sort()).toEqual(usual.sort());
  });
});

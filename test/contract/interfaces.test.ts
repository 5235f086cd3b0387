import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { ending, interfacesOf } from "../support/cloud-interfaces.ts";
import { addNetwork, clientOf, contractCloud, outcome, signal, verdict } from "./contract.ts";

let cloud;
let nova;
let server;
let other;
let storage;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true, settleMs: 200 });
  ({ nova } = clientOf(cloud));
  const { network_id, subnet_id } = await addNetwork(cloud, "10.20.0.0/24");
  storage = { networkID: network_id, subnetID: subnet_id };
  [server, other] = await Promise.all([
    cloud.createServer("one", { networks: [{ uuid: network_id }] }),
    cloud.createServer("other", { networks: [{ uuid: network_id }] }),
  ]);
});

const shown = async (id) => (await cloud.api("neutron", "GET", `/ports/${id}`)).body.port;
const plainPort = () => cloud.create("neutron", "port", { network_id: storage.networkID });
const macsOf = async ({ id }) =>
  Object.values((await nova.getServer(id, signal)).addresses)
    .flat()
    .map((entry) => entry["OS-EXT-IPS-MAC:mac_addr"]);

/** On a loaded cloud, a detach can outlast one call. */
const detach = (interfaces, id) => expect.poll(() => ending(interfaces.detach(id, signal))).toBe("ok");

describe("a secondary interface", () => {
  test.each(["normal", "direct"])("of type %s is created, attached, detached and deleted", async (vnicType) => {
    const { interfaces, cluster, create } = interfacesOf(cloud);
    const port = await create(server, { ...storage, vnicType });
    expect(port).toMatchObject({
      vnicType,
      addresses: [{ address: expect.stringMatching(/^10\.20\.0\./), prefixLength: 24, gateway: "10.20.0.1" }],
      attachedTo: undefined,
      mark: { kind: "own", providerID: server.providerID, slot: "storage/data/0" },
    });
    expect(Math.abs(port.createdAt - Date.now())).toBeLessThan(600_000);

    const attached = { ...port, attachedTo: server.providerID };
    expect(await interfaces.attach(port.id, signal)).toEqual(attached);
    expect(await shown(port.id)).toMatchObject({
      name: `berth:${server.id}:storage/data/0`,
      description: `berth-ccm.dev/cluster=${cluster.id}`,
      device_id: server.id,
      device_owner: "compute:az1",
    });
    expect(await interfaces.portsOf(server.providerID, signal)).toContainEqual(attached);
    expect((await interfaces.list(signal)).own).toEqual([attached]);
    await expect.poll(() => macsOf(server)).toContain(port.mac);

    await detach(interfaces, port.id);
    expect(await shown(port.id)).toMatchObject({ device_id: "", device_owner: "" });
    await interfaces.delete(port.id, signal);
    expect(await interfaces.get(port.id, signal)).toBeUndefined();
    await expect.poll(() => macsOf(server)).not.toContain(port.mac);
  });

  test("follows its filtering, and is kept without a mark when it is disowned", async () => {
    const { interfaces, create } = interfacesOf(cloud);
    const group = await cloud.create("neutron", "security_group", { name: "clients" });
    const placement = await interfaces.resolve({ subnet: { id: storage.subnetID } }, signal);
    const { mtu } = (await cloud.must("neutron", "GET", `/networks/${storage.networkID}`)).network;
    const port = await create(server, storage);
    const subnet = { family: "IPv4", dhcp: true };
    expect(placement).toEqual({ ...storage, subnet, mtu, portSecurity: true, securityGroupIDs: port.securityGroupIDs });
    const named = { network: { name: "10.20.0.0/24" }, securityGroups: [{ name: "clients" }] };
    const { securityGroupIDs } = await interfaces.resolve(named, signal);

    const open = await interfaces.update(port.id, { portSecurity: false, securityGroupIDs }, signal);
    expect(open).toMatchObject({ portSecurity: false, securityGroupIDs: [] });
    const closed = await interfaces.update(port.id, { portSecurity: true, securityGroupIDs }, signal);
    expect(closed).toMatchObject({ portSecurity: true, securityGroupIDs: [group.id] });
    await interfaces.disown(port.id, signal);
    expect(await interfaces.get(port.id, signal)).toEqual({ ...closed, mark: { kind: "none" } });
  });

  test("takes its network's MTU and lack of port security", async () => {
    const { interfaces, create } = interfacesOf(cloud);
    const { id } = await cloud.create("neutron", "network", { name: "open", mtu: 1400, port_security_enabled: false });
    await cloud.create("neutron", "subnet", { network_id: id, cidr: "10.21.0.0/24", ip_version: 4 });
    const { networkID, securityGroupIDs, ...facts } = await interfaces.resolve({ network: { id } }, signal);
    expect(facts).toEqual({ mtu: 1400, portSecurity: false });
    const port = await create(server, { networkID, securityGroupIDs });
    expect(port).toMatchObject({ portSecurity: false, securityGroupIDs: [] });
  });

  test("of an unknown type is refused", async () => {
    expect(await ending(interfacesOf(cloud).create(server, { ...storage, vnicType: "fast" }))).toBe("PortRefused");
  });

  test("for which the host has no function is refused, and its port stays free", async () => {
    const { interfaces, create } = interfacesOf(cloud);
    const port = await create(server, { ...storage, vnicType: "direct-physical" });
    expect(await ending(interfaces.attach(port.id, signal))).toBe("NoFreeVirtualFunction");
    expect(await interfaces.get(port.id, signal)).toEqual(port);
  });

  test("outlives its server, unlike the port that Nova made", async () => {
    const { interfaces, attached } = interfacesOf(cloud);
    const doomed = await cloud.createServer("doomed", { networks: [{ uuid: storage.networkID }] });
    await cloud.stopServer(doomed.id);
    const port = await attached(doomed, storage);
    expect(await interfaces.isGone(doomed.providerID, signal)).toBe(false);
    await cloud.deleteServer(doomed.id);
    expect(await interfaces.isGone(doomed.providerID, signal)).toBe(true);
    expect(await interfaces.portsOf(doomed.providerID, signal)).toEqual([{ ...port, attachedTo: undefined }]);
    expect(await shown(doomed.portID)).toBeUndefined();
    expect(await ending(interfaces.attach(port.id, signal))).toBe("ServerNotFound");
    expect(await outcome(nova.detachPort(doomed.id, port.id, signal))).toBe("404 itemNotFound");
  });
});

describe("Nova", () => {
  test("answers 409 for a port in use, wherever it is, and for a locked server", async () => {
    const port = await plainPort();
    await cloud.lockServer(other.id);
    expect(await outcome(nova.attachPort(other.id, port.id, signal))).toBe("409 conflictingRequest");
    expect(await outcome(nova.detachPort(other.id, other.portID, signal))).toBe("409 conflictingRequest");
    await cloud.unlockServer(other.id);
    for (const { id } of [server, other]) {
      expect(await outcome(nova.attachPort(id, server.portID, signal))).toBe("409 conflictingRequest");
    }
  });

  test("answers 404 to the attach of a missing port, and accepts the detach of one that is not there", async () => {
    expect(await outcome(nova.attachPort(server.id, randomUUID(), signal))).toBe("404 itemNotFound");
    const path = `/servers/${server.id}/os-interface/${(await plainPort()).id}`;
    expect(verdict(await cloud.api("nova", "DELETE", path))).toBe("202");
  });

  test("deletes a port of its own making when that is detached", async () => {
    await cloud.detachPort(other.id, other.portID);
    await expect.poll(() => shown(other.portID)).toBeUndefined();
  });
});

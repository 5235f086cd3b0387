import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addNetwork, addressesOf, clientOf, contractCloud, signal, verdict } from "./contract.ts";

let cloud;
let ports;
let floatingIPs;
beforeAll(async () => {
  cloud = await contractCloud();
  ({ ports, floatingIPs } = clientOf(cloud).neutron);
});

const newPort = (fixed_ips = [{ subnet_id: cloud.ids.subnet }]) =>
  ports.create({ network_id: cloud.ids.network, fixed_ips }, signal);
const allocate = (fields = {}) =>
  floatingIPs.create({ floating_network_id: cloud.ids.publicNetwork, ...fields }, signal);

describe("a floating IP", () => {
  test("points at a dual-stack port's IPv4 address, and outlives the port", async () => {
    const port = await ports.create({ network_id: cloud.ids.network }, signal);
    const addresses = addressesOf(port).sort();
    expect(addresses).toEqual([expect.stringMatching(/^10\.0\./), expect.stringMatching(/^fd00:10::/)]);
    const floating = await allocate({ port_id: port.id, description: "mine" });
    expect(floating).toMatchObject({ fixed_ip_address: addresses[0], project_id: cloud.ids.project });
    expect(floating.floating_ip_address).toMatch(/^198\.18\./);
    for (const filter of [{ description: "mine" }, { port_id: port.id }]) {
      expect(await floatingIPs.list(filter, signal)).toMatchObject([{ id: floating.id }]);
    }

    await ports.delete(port.id, {}, signal);
    expect(await floatingIPs.get(floating.id, signal)).toMatchObject({ port_id: null, fixed_ip_address: null });
    await floatingIPs.delete(floating.id, {}, signal);
    expect(await floatingIPs.list({ floating_ip_address: floating.floating_ip_address }, signal)).toEqual([]);
  });

  test("is taken from its port without a word, unless the revision guards it", async () => {
    const [first, second] = [await newPort(), await newPort()];
    const { id, revision_number: revision } = await allocate();
    await floatingIPs.update(id, { port_id: first.id }, { revision }, signal);
    const move = (precondition) => floatingIPs.update(id, { port_id: second.id }, precondition, signal);
    await expect(move({ revision })).rejects.toMatchObject({ status: 412 });
    expect(await move({})).toMatchObject({ port_id: second.id });
  });

  test("is disassociated by an empty update, which the client never sends", async () => {
    const port_id = (await newPort()).id;
    const { id } = await allocate({ port_id });
    expect(await floatingIPs.update(id, { description: "kept" }, {}, signal)).toMatchObject({ port_id });
    await expect(floatingIPs.update(id, {}, {}, signal)).rejects.toMatchObject({ name: "UnsafeRequestError" });
    const { floatingip } = await cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip: {} });
    expect(floatingip.port_id).toBeNull();
  });

  test("can be drawn from an external subnet that the member cannot read", async () => {
    expect((await allocate({ subnet_id: cloud.ids.publicSubnet })).floating_ip_address).toMatch(/^198\.18\./);
  });
});

describe("Neutron refuses", () => {
  test("to guess between two addresses, and a second floating IP for one", async () => {
    const port = await newPort([{ subnet_id: cloud.ids.subnet }, { subnet_id: cloud.ids.subnet }]);
    await expect(allocate({ port_id: port.id })).rejects.toMatchObject({ status: 400, kind: "BadRequest" });
    const target = { port_id: port.id, fixed_ip_address: addressesOf(port)[1] };
    await allocate(target);
    await expect(allocate(target)).rejects.toMatchObject({ status: 409, kind: "FloatingIPPortAlreadyAssociated" });
  });

  test("a floating IP for a subnet without a router, with a 404", async () => {
    const { network_id } = await addNetwork(cloud, "10.1.0.0/24");
    const refused = allocate({ port_id: (await ports.create({ network_id }, signal)).id });
    await expect(refused).rejects.toMatchObject({ status: 404, kind: "ExternalGatewayForFloatingIPNotFound" });
  });

  test("a floating IP from a network that is not external", async () => {
    const refused = allocate({ floating_network_id: cloud.ids.network });
    await expect(refused).rejects.toMatchObject({ status: 400, kind: "BadRequest" });
  });

  test("a member's choice of address", async () => {
    const refused = allocate({ floating_ip_address: "198.18.3.200" });
    await expect(refused).rejects.toMatchObject({ status: 403, kind: "PolicyNotAuthorized" });
  });

  test("a floating IP past the quota", async () => {
    onTestFinished(() => cloud.setQuota({ floatingip: -1 }));
    await cloud.setQuota({ floatingip: 0 });
    await expect(allocate()).rejects.toMatchObject({ status: 409, kind: "OverQuota" });
  });

  test("floating IPs in bulk, or with tags", async () => {
    const one = { floating_network_id: cloud.ids.publicNetwork };
    for (const body of [{ floatingips: [one, one] }, { floatingip: { ...one, tags: ["mine"] } }]) {
      expect(verdict(await cloud.api("neutron", "POST", "/floatingips", body))).toBe("400 HTTPBadRequest");
    }
  });

  test("to delete a router's port, or the router and the network that have one", async () => {
    const { router, network } = cloud.ids;
    const [port] = await ports.list({ device_id: router }, signal);
    await expect(ports.delete(port.id, {}, signal)).rejects.toMatchObject({ status: 409, kind: "ServicePortInUse" });
    expect(verdict(await cloud.api("neutron", "DELETE", `/routers/${router}`))).toBe("409 RouterInUse");
    expect(verdict(await cloud.api("neutron", "DELETE", `/networks/${network}`))).toBe("409 NetworkInUse");
  });
});

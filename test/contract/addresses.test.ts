import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { defer } from "../support/cleanup.ts";
import { ending, interfacesOf } from "../support/cloud-interfaces.ts";
import { addNetwork, addressesOf, contractCloud, signal, verdict } from "./contract.ts";

let cloud;
let addresses;
let interfaces;
let create;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  ({ addresses, interfaces, create } = interfacesOf(cloud));
});

const ipsOf = (port) => port.addresses.map(({ address }) => address);
const put = (id, port, headers?) => cloud.api("neutron", "PUT", `/ports/${id}`, { port }, headers);

async function newPort({ network_id, subnet_id }, addressCount: number) {
  const fields = { networkID: network_id, subnetID: subnet_id, addressCount };
  return addresses.get((await create({ providerID: `openstack:///${randomUUID()}` }, fields)).id, signal);
}

test("a port grows and shrinks by exactly what is asked, and only from the revision that was seen", async () => {
  const net = await addNetwork(cloud, "10.1.0.0/24");
  const first = await newPort(net, 2);
  const grown = await addresses.assign(first, net.subnet_id, 3, signal);
  expect(ipsOf(grown)).toHaveLength(5);
  expect(ipsOf(grown)).toEqual(expect.arrayContaining(ipsOf(first)));
  expect(await addresses.unassign(first, ipsOf(first), signal)).toBe("outdated");

  const shrunk = await addresses.unassign(grown, ipsOf(first), signal);
  expect(ipsOf(shrunk).sort()).toEqual(
    ipsOf(grown)
      .filter((ip) => !ipsOf(first).includes(ip))
      .sort(),
  );
  expect(new Set([first, grown, shrunk].map(({ revision }) => revision)).size).toBe(3);
  expect(await addresses.list(signal)).toMatchObject([{ id: first.id, revision: shrunk.revision }]);
  const { subnet } = await interfaces.resolve({ subnet: { id: net.subnet_id } }, signal);
  expect(subnet).toEqual({ family: "IPv4", dhcp: true });
});

test("one request that removes an address and adds one keeps the address", async () => {
  const net = await addNetwork(cloud, "10.2.0.0/24");
  const port = await newPort(net, 2);
  const { body } = await put(port.id, { fixed_ips: [{ ip_address: ipsOf(port)[0] }, { subnet_id: net.subnet_id }] });
  expect(addressesOf(body.port).sort()).toEqual(ipsOf(port).sort());
});

test("saving the host's address and each fence stop a write that was planned before, and keep other tags", async () => {
  const {
    id,
    addresses: [{ address }],
  } = await newPort(await addNetwork(cloud, "10.3.0.0/24"), 1);
  await cloud.must("neutron", "PUT", `/ports/${id}/tags`, { tags: ["theirs"] });
  const fence = (port) => addresses.fence(port, signal);
  for (const change of [(port) => addresses.saveHostIP(port, address, signal), fence, fence]) {
    const before = await addresses.get(id, signal);
    expect(await change(before)).toMatchObject({ hostIP: address });
    const late = await put(id, { fixed_ips: [] }, { "if-match": `revision_number=${before.revision}` });
    expect(verdict(late)).toBe("412 RevisionNumberConstraintFailed");
  }
  const { tags } = await cloud.must("neutron", "GET", `/ports/${id}/tags`);
  expect(tags.sort()).toEqual([`berth-host-ip=${address}`, "theirs"]);
});

test("an addition that does not fit takes nothing, and a removed address is handed out again at once", async () => {
  const net = await addNetwork(cloud, "10.4.0.0/29");
  const port = await newPort(net, 2);
  expect(await ending(addresses.assign(port, net.subnet_id, 4, signal))).toBe("AddressesExhausted");
  expect(await addresses.countFree(net.subnet_id, signal)).toBe(3);
  const full = await addresses.assign(port, net.subnet_id, 3, signal);
  expect(await addresses.countFree(net.subnet_id, signal)).toBe(0);
  const less = await addresses.unassign(full, ["10.4.0.4"], signal);
  expect(ipsOf(await addresses.assign(less, net.subnet_id, 1, signal))).toContain("10.4.0.4");
});

test("a change whose reply is lost is made once", async () => {
  const net = await addNetwork(cloud, "10.5.0.0/24");
  const port = await newPort(net, 1);
  cloud.fault({ method: "PUT", path: /^\/ports\//, times: 1 }, "lose-reply");
  const grown = await addresses.assign(port, net.subnet_id, 2, signal);
  expect(ipsOf(grown)).toHaveLength(3);
  expect(ipsOf(await addresses.get(port.id, signal)).sort()).toEqual(ipsOf(grown).sort());
});

test("an outdated list of addresses is stopped, unless it changes nothing: that one raises the revision unseen", async () => {
  const { subnet_id, network_id } = await addNetwork(cloud, "10.7.0.0/24");
  const { id, revision } = await newPort({ subnet_id, network_id }, 2);
  const write = (length) =>
    put(
      id,
      { fixed_ips: Array.from({ length }, () => ({ subnet_id })) },
      { "if-match": `revision_number=${revision}` },
    );
  expect((await write(3)).body.port.revision_number).toBe(revision + 1);
  expect([(await write(2)).status, (await write(4)).status]).toEqual([412, 412]);
  expect((await write(3)).body.port.revision_number).toBe(revision + 1);
  expect((await addresses.get(id, signal)).revision).toBe(revision + 2);
});

test("ports that are made side by side share one read of their subnet", async () => {
  const net = await addNetwork(cloud, "10.8.0.0/24");
  cloud.clearCalls();
  const removeDelay = cloud.fault({ method: "GET", path: /^\/subnets$/ }, { delayMs: 200 });
  const fields = { networkID: net.network_id, subnetID: net.subnet_id };
  await Promise.all([1, 2, 3].map(() => create({ providerID: `openstack:///${randomUUID()}` }, fields)));
  removeDelay();
  expect(cloud.calls.filter(({ path }) => path === "/subnets")).toHaveLength(1);
});

test("on another project's shared network a port can be made with many addresses and tagged, but not resized", async () => {
  const { id: network_id } = await cloud.admin.create("neutron", "network", { name: randomUUID(), shared: true });
  defer(() => cloud.admin.must("neutron", "DELETE", `/networks/${network_id}`));
  const subnet = { network_id, cidr: "10.6.0.0/24", ip_version: 4 };
  const { id: subnet_id } = await cloud.admin.create("neutron", "subnet", subnet);
  const made = await newPort({ network_id, subnet_id }, 3);
  defer(() => cloud.must("neutron", "DELETE", `/ports/${made.id}`));
  expect(ipsOf(made)).toHaveLength(3);
  const port = await addresses.saveHostIP(made, ipsOf(made)[0], signal);
  expect(await ending(addresses.assign(port, subnet_id, 1, signal))).toBe("Forbidden");
  expect(await ending(addresses.unassign(port, [ipsOf(port)[1]], signal))).toBe("Forbidden");
});

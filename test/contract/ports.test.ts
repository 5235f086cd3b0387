import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addNetwork, addressesOf, clientOf, contractCloud, signal, verdict } from "./contract.ts";

let cloud;
let ports;
let network_id;
let subnet_id;
beforeAll(async () => {
  cloud = await contractCloud({ bare: true });
  ({ ports } = clientOf(cloud).neutron);
  ({ network_id, subnet_id } = await addNetwork(cloud, "10.1.0.0/24"));
});

const newPort = (fields = {}) => ports.create({ network_id, ...fields }, signal);
const put = (id, port, headers?) => cloud.api("neutron", "PUT", `/ports/${id}`, { port }, headers);

describe("a create", () => {
  test("whose reply is lost is not sent again, and its description finds the port", async () => {
    cloud.fault({ method: "POST", path: /^\/ports$/, times: 1 }, "lose-reply");
    await expect(newPort({ description: "lost" })).rejects.toMatchObject({ name: "UnreachableError" });
    expect(await ports.list({ description: "lost" }, signal)).toHaveLength(1);
    await newPort({ description: "lost" });
    expect(await ports.list({ description: "lost" }, signal)).toHaveLength(2);
  });

  test("fails for a description that is too long, or holds an emoji", async () => {
    await expect(newPort({ description: "x".repeat(256) })).rejects.toMatchObject({ status: 400 });
    await expect(newPort({ description: "⚓🚢" })).rejects.toMatchObject({ status: 500 });
  });

  test("fails past the quota, whose use a member can read", async () => {
    onTestFinished(() => cloud.setQuota({ port: -1 }));
    await cloud.setQuota({ port: 0 });
    await expect(newPort()).rejects.toMatchObject({ service: "neutron", status: 409, kind: "OverQuota" });
    const { quota } = await cloud.must("neutron", "GET", `/quotas/${cloud.ids.project}/details`);
    expect(quota.port).toMatchObject({ limit: 0, used: (await cloud.ports()).length });
  });

  test("may not choose a host", async () => {
    await expect(newPort({ "binding:host_id": "x" })).rejects.toMatchObject({
      status: 403,
      kind: "PolicyNotAuthorized",
    });
  });
});

describe("revisions", () => {
  test("let a current write through, and stop a stale update or delete", async () => {
    const { id, revision_number: revision } = await newPort();
    const updated = await ports.update(id, { name: "first" }, { revision }, signal);
    const stale = { status: 412, kind: "RevisionNumberConstraintFailed" };
    await expect(ports.update(id, { name: "second" }, { revision }, signal)).rejects.toMatchObject(stale);
    await expect(ports.delete(id, { revision }, signal)).rejects.toMatchObject(stale);
    expect(await ports.get(id, signal)).toMatchObject({ name: "first", revision_number: updated.revision_number });
    await ports.delete(id, { revision: updated.revision_number }, signal);
    expect(await ports.get(id, signal)).toBeUndefined();
    await ports.delete(id, { revision }, signal);
  });

  test("are ignored when If-Match holds a bare number", async () => {
    expect((await put((await newPort()).id, { name: "unguarded" }, { "if-match": "99" })).status).toBe(200);
  });
});

describe("fixed addresses", () => {
  test("come back sorted as text, are reused by subnet, and are replaced as a whole", async () => {
    const own = await addNetwork(cloud, "10.2.0.0/24");
    const fixed_ips = [{ ip_address: "10.2.0.5" }, { ip_address: "10.2.0.10" }];
    const { id } = await newPort({ network_id: own.network_id, fixed_ips });
    expect(addressesOf(await ports.get(id, signal))).toEqual(["10.2.0.10", "10.2.0.5"]);
    const bySubnet = [{ subnet_id: own.subnet_id }, { subnet_id: own.subnet_id }];
    expect(addressesOf(await ports.update(id, { fixed_ips: bySubnet }, {}, signal))).toEqual(["10.2.0.10", "10.2.0.5"]);
    expect(addressesOf(await ports.update(id, { fixed_ips: [] }, {}, signal))).toEqual([]);
  });

  test("cannot be taken twice, or from outside the subnet", async () => {
    const { fixed_ips } = await newPort();
    await expect(newPort({ fixed_ips })).rejects.toMatchObject({ status: 409, kind: "IpAddressAlreadyAllocated" });
    const outside = newPort({ fixed_ips: [{ subnet_id, ip_address: "10.9.0.5" }] });
    await expect(outside).rejects.toMatchObject({ status: 400, kind: "InvalidIpForSubnet" });
    expect(verdict(await cloud.api("neutron", "DELETE", `/subnets/${subnet_id}`))).toBe("409 SubnetInUse");
  });

  test("run out, return with a deleted port, and are lost by a bulk create that fails", async () => {
    const one = { network_id: (await addNetwork(cloud, "10.3.0.0/30")).network_id };
    const exhausted = { status: 409, kind: "IpAddressGenerationFailure" };
    const only = await newPort(one);
    expect(addressesOf(only)).toEqual(["10.3.0.2"]);
    await expect(newPort(one)).rejects.toMatchObject(exhausted);
    await ports.delete(only.id, {}, signal);
    await ports.delete((await newPort(one)).id, {}, signal);

    expect((await cloud.api("neutron", "POST", "/ports", { ports: [one, one] })).status).toBe(409);
    expect(await ports.list(one, signal)).toEqual([]);
    await expect(newPort(one)).rejects.toMatchObject(exhausted);
  });
});

describe("address pairs", () => {
  const pairs = (length) => Array.from({ length }, (_, index) => ({ ip_address: `192.0.${index}.0/24` }));

  test("number at most ten, and gain the port's MAC address", async () => {
    const { id } = await newPort();
    expect(verdict(await put(id, { allowed_address_pairs: pairs(11) }))).toBe("400 AllowedAddressPairExhausted");
    const { port } = (await put(id, { allowed_address_pairs: pairs(10) })).body;
    expect(port.allowed_address_pairs).toHaveLength(10);
    expect(port.allowed_address_pairs).toContainEqual({ ip_address: "192.0.2.0/24", mac_address: port.mac_address });
  });

  test("need port security", async () => {
    const { id } = await newPort({ port_security_enabled: false, security_groups: [] });
    expect(verdict(await put(id, { allowed_address_pairs: pairs(1) }))).toBe("409 AddressPairAndPortSecurityRequired");
  });
});

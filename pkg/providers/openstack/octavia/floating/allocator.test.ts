import { beforeAll, expect, test } from "vitest";
import { useFloatingScene } from "../../../../../test/support/floating-scene.ts";
import { nameSelector, tagSelector } from "../model/subnets.ts";

const s = useFloatingScene({ changesCloud: true });
const NETWORKS = { method: "GET", path: /^\/networks/ };
const matching = (name, tags?) => ({
  kind: "match",
  name: nameSelector.read(name),
  tags: tags && tagSelector.read(tags),
});
const subnets = {};
let second;
let vip;

/** A second external network, whose subnets the project can see, and ports behind a router on it. */
beforeAll(async () => {
  const { admin, create, must } = s.cloud;
  second = (await admin.create("neutron", "network", { name: "second", "router:external": true, shared: true })).id;
  // The router takes the only address of the first.
  for (const [name, cidr] of [
    ["dmz-full", "192.0.2.0/30"],
    ["dmz-a", "192.0.2.64/26"],
    ["dmz-b", "192.0.2.128/26"],
  ]) {
    subnets[name] = (await admin.create("neutron", "subnet", { network_id: second, name, cidr, ip_version: 4 })).id;
  }
  await admin.must("neutron", "PUT", `/subnets/${subnets["dmz-b"]}/tags`, { tags: ["blue"] });
  const router = await create("neutron", "router", { external_gateway_info: { network_id: second } });
  const network_id = (await create("neutron", "network", { name: "behind" })).id;
  const subnet_id = (await create("neutron", "subnet", { network_id, cidr: "10.9.0.0/24", ip_version: 4 })).id;
  await must("neutron", "PUT", `/routers/${router.id}/add_router_interface`, { subnet_id });
  vip = () => s.port({ network_id, fixed_ips: [{ subnet_id }] });
});

test("subnets are chosen by id, name and tags", async () => {
  const choices = [{ kind: "id", id: subnets["dmz-b"] }, matching("dmz-{full,a}"), matching("dmz-*", "blue")];
  const blocks = [];
  for (const [index, subnet] of choices.entries()) {
    const { address } = await s.ensure({ key: `shop/s${index}`, vip: await vip(), source: { subnet } });
    blocks.push(Number(address.split(".")[3]) & 192);
  }
  expect(blocks).toEqual([128, 64, 128]);
});

test("a source that gives no address is refused by name, and nothing is allocated", async () => {
  const { publicNetwork, network } = s.cloud.ids;
  const behind = await vip();
  for (const [source, reason, text] of [
    [{ networkID: second, subnet: matching("dmz-full") }, "AddressesExhausted", "no address is free"],
    [{ networkID: second, subnet: matching("other") }, "NoFloatingNetwork", "dmz-a"],
    [{ subnet: { kind: "id", id: "nonesuch" } }, "NoFloatingNetwork", "nonesuch"],
    [{ networkID: network }, "NoFloatingNetwork", network],
    [{ networkID: publicNetwork }, "NoRouteToFloatingNetwork", "no router"],
  ]) {
    await expect(s.ensure({ vip: behind, source })).rejects.toMatchObject({
      reason,
      message: expect.stringContaining(text),
    });
  }
  expect(await s.marked()).toEqual([]);
});

test("a full subnet is passed over", async () => {
  const full = { status: 409, body: { NeutronError: { type: "IpAddressGenerationFailure", message: "full" } } };
  s.cloud.fault({ method: "POST", path: /floatingips/, times: 1 }, full);
  await s.ensure({ vip: await vip(), source: { subnet: matching("dmz-?") } });
  const tried = s.cloud.writes().map(({ body }) => body.floatingip.subnet_id);
  expect(tried.sort()).toEqual([subnets["dmz-a"], subnets["dmz-b"]].sort());
});

test("with no network named, Services share one search, and each gets a network that it can reach", async () => {
  const near = await s.ensure({ source: {} });
  const far = await s.ensure({ key: "shop/far", vip: await vip(), source: {} });
  expect([near.address, far.address]).toEqual([expect.stringMatching(/^198\.18\./), expect.stringMatching(/^192\./)]);
  expect(s.calls().filter((call) => /networks|subnets/.test(call))).toEqual(["GET networks", "GET subnets"]);
});

test("only a cloud that shows no external network makes a Service internal: a failed listing does not", async () => {
  const repair = s.cloud.fault(NETWORKS, { status: 500, body: "unwell" });
  await expect(s.ensure({ source: {} })).rejects.toMatchObject({ status: 500 });
  repair();
  s.cloud.fault(NETWORKS, { status: 200, body: { networks: [] } });
  expect(await s.ensure({ source: {} })).toMatchObject({
    address: s.vip.address,
    warnings: [{ reason: "LoadBalancerForcedInternal" }],
  });
});

test("a failed listing does not pass a public Service off as internal", async () => {
  await s.ensure();
  s.cloud.fault({ method: "GET", path: /floatingips/ }, { status: 500, body: "unwell" });
  await expect(s.ensure({ internal: true })).rejects.toMatchObject({ status: 500 });
});

test("a requested address that the VIP cannot reach never takes the old one off the port", async () => {
  const { address } = await s.ensure();
  s.service("shop/web", { requestedAddress: await s.allocate({ floating_network_id: second }) });
  await expect(s.ensure()).rejects.toMatchObject({ reason: "NoRouteToFloatingNetwork" });
  expect((await s.find(address)).port_id).toBe(s.vip.portID);
});

test("a full quota is a refusal", async () => {
  await s.cloud.setQuota({ floatingip: 0 });
  await expect(s.ensure()).rejects.toMatchObject({ reason: "QuotaExceeded" });
  await s.cloud.setQuota({ floatingip: -1 });
});

import { describe, expect, it } from "vitest";
import { serviceView } from "../../../../test/support/views.ts";
import { commandsFor } from "./by-hand.ts";
import { findOrphans } from "./judge.ts";

const NOW = Date.parse("2026-03-01T12:00:00Z");
const UUID = "6f1c0c5e-8d1b-4a7e-9a53-0d2f5c1b7e44";
const SERVER = "11111111-2222-3333-4444-555555555555";
const LBAAS = { description: "Managed by cah-loadbalancer", tags: ["cah-loadbalancer.k8s.cloudandheat.com/managed"] };
const [WEB, API] = ["kube_service_prod_shop_web", "kube_service_prod_blog_api"];
const IN_TREE = "a6f1c0c5e8d1b4a7e9a530d2f5c1b7e4";

const mark = (use, id = "us") => `[berth-ccm.dev/v1 ${use} ${id}]`;
const allocated = (middle, cluster = "prod") => ({
  description: `Floating IP for Kubernetes external service shop/web ${middle}from cluster ${cluster}`,
});
const builder =
  (list, defaults) =>
  (fields = {}) => [list, { created_at: "2026-03-01T11:00:00Z", updated_at: "", tags: [], ...defaults, ...fields }];

const balancer = builder("balancers", {
  id: "lb",
  name: WEB,
  description: "",
  tags: [WEB, mark("octavia")],
  provisioning_status: "ACTIVE",
  vip_address: "10.0.0.5",
  vip_port_id: "vip",
  additional_vips: [],
});
const listener = builder("listeners", {
  id: "listener",
  description: "",
  tags: [API, mark("octavia")],
  loadbalancers: [{ id: "lb" }],
  protocol_port: 443,
  default_pool_id: "pool",
});
const ip = builder("floatingIPs", {
  id: "ip",
  ...allocated(`${mark("octavia")} `),
  floating_ip_address: "192.0.2.7",
  port_id: null,
});
const port = builder("ports", {
  id: "port",
  name: "",
  description: `Managed by berth ${mark("gateway")}`,
  device_id: "",
  device_owner: "",
  fixed_ips: [{ ip_address: "10.0.0.6" }],
  security_groups: [],
});
const group = builder("groups", {
  id: "group",
  name: "lb-sg-old-shop-web",
  description: `Security Group for shop/web Service LoadBalancer ${mark("octavia")} in cluster prod`,
});
const nic = (fields = {}) =>
  port({ name: `berth:${SERVER}:storage/ceph/0`, description: "berth-ccm.dev/cluster=us", ...fields });
const gatewayIP = (fields = {}) =>
  ip({ description: `Managed by berth ${mark("gateway")}`, port_id: "port", ...fields });
const served = (key, fields = {}) => serviceView(key, [80], { ingress: [{ ip: "203.0.113.1" }], ...fields });

function judge(resources, { minAgeMs = 600_000, namespace, now = NOW, ...census } = {}) {
  const inventory = { balancers: [], listeners: [], floatingIPs: [], ports: [], groups: [] };
  for (const [list, resource] of resources) inventory[list].push(resource);
  const empty = { services: [], serverIDs: new Set(), named: [], retainedSlots: new Set() };
  return findOrphans(
    { ...inventory, now: { neutron: now, octavia: now } },
    { cluster: { name: "prod", id: "us" }, ...empty, ...census },
    { minAgeMs, namespace },
  );
}
const actions = (...given) => Object.fromEntries(judge(...given).map((one) => [one.resource.id, one.ruling.action]));

describe("what bears this cluster's ID and belongs to nothing", () => {
  it.each([
    ["LoadBalancer", balancer(), "10.0.0.5", "shop/web"],
    ["LoadBalancer", balancer({ tags: [], description: `a ${mark("octavia")} b` }), "10.0.0.5", "shop/web"],
    ["FloatingIP", ip(), "192.0.2.7", "shop/web"],
    ["FloatingIP", gatewayIP({ port_id: null }), "192.0.2.7", "the gateways"],
    ["GatewayPort", port(), "10.0.0.6", "the gateways"],
    ["InterfacePort", nic(), "10.0.0.6", `storage/ceph/0 on server ${SERVER}`],
    ["PoolPort", nic({ tags: ["berth-host-ip=10.0.0.6"] }), "10.0.0.6", `storage/ceph/0 on server ${SERVER}`],
    ["SecurityGroup", group(), undefined, "shop/web"],
  ])("may go: %s", (kind, resource, address, purpose) => {
    const rest = { maker: "berth", ageMs: 3_600_000, proven: true, ruling: { action: "Delete" } };
    expect(judge([resource])).toMatchObject([{ kind, address, purpose, ...rest }]);
  });

  it("includes the load balancer that a Service has left for the gateways", () => {
    expect(actions([balancer()], { services: [served("shop/web", { backend: "gateway" })] })).toEqual({ lb: "Delete" });
  });

  it("goes without the kept floating IP that is on it", () => {
    expect(actions([port(), gatewayIP({ description: mark("kept") })])).toEqual({ port: "Delete" });
  });

  it("is only to be deleted by hand if the cluster does not answer to the ID", () => {
    expect(judge([port()], { doubt: "why" })).toMatchObject([
      { proven: false, ruling: { action: "ByHand", reason: "why" } },
    ]);
  });

  it("is not proven by a mark that only begins like this cluster's", () => {
    expect(judge([port({ description: mark("gateway", "us2") })])).toEqual([]);
  });
});

it.each([
  ["another cluster's load balancer of this name", [balancer({ tags: [WEB, mark("octavia", "them")] })]],
  ["a load balancer with two clusters' marks", [balancer({ tags: [mark("octavia"), mark("octavia", "them")] })]],
  ["another cluster's floating IP", [ip(allocated(`${mark("octavia", "them")} `))]],
  ["another cluster's port with the tag of ch-k8s-lbaas", [port({ ...LBAAS, description: mark("gateway", "them") })]],
  ["another cluster's interface", [nic({ description: "berth-ccm.dev/cluster=them" })]],
  ["another cluster's group", [group({ description: group()[1].description.replace(" us]", " them]") })]],
  [
    "OCCM's, under another cluster name",
    [balancer({ name: "kube_service_dev_a_b", tags: [] }), ip(allocated("", "dev"))],
  ],
  ["a mark of a later format", [port({ description: "[berth-ccm.dev/v2 gateway us]" })]],
  ["a user's own", [balancer({ name: "mine", tags: [] }), ip({ description: "" }), port({ description: "" })]],
  ["a kept floating IP", [ip(allocated(`${mark("kept")} `)), ip({ ...LBAAS, description: mark("kept") })]],
  ["a retained interface", [nic({ name: `${SERVER}:storage/ceph/0`, description: "" })]],
  ["a floating IP that somebody moved to a port of theirs", [ip({ port_id: "theirs" })]],
])("does not list %s", (_, resources) => expect(judge(resources)).toEqual([]));

describe("one sign is enough to claim", () => {
  const octavia = [balancer({ id: UUID }), ip({ port_id: "vip" })];
  const gateway = [port({ id: UUID }), gatewayIP({ port_id: UUID })];

  it.each([
    ["its name alone", octavia, serviceView("shop/web")],
    ["its name, while the Service is being deleted", octavia, serviceView("shop/web", [], { leaving: true })],
    ["its name, in mid-move", octavia, served("shop/web", { backend: "gateway", movingFrom: "octavia" })],
    ["a guest's tag", [balancer({ tags: [WEB, API, mark("octavia")] })], served("blog/api")],
    ["the tag on a guest's listener", [balancer(), listener()], served("blog/api")],
    [
      "an earlier cluster name",
      [balancer({ name: "kube_service_old_shop_web", tags: [mark("octavia")] })],
      served("shop/web"),
    ],
    [
      "the UID in an in-tree name",
      [balancer({ name: IN_TREE, tags: [mark("octavia")] })],
      served("a/b", { uid: UUID }),
    ],
    ["an annotation", octavia, served("a/b", { annotations: { id: UUID.toUpperCase() } })],
    ["an annotation, for a group", [group({ id: UUID })], served("a/b", { annotations: { groups: UUID } })],
    [
      "an annotation, for a listener",
      [balancer({ name: "mine", tags: [] }), listener({ id: UUID })],
      served("a/b", { annotations: { listener: UUID } }),
    ],
    ["a damaged record", gateway, served("a/b", { annotations: { record: `{"v":9,"ports":[{"id":"${UUID}` } })],
    ["the status, for a load balancer", octavia, served("a/b", { ingress: [{ ip: "192.0.2.7" }] })],
    ["the status, for a port", gateway, served("a/b", { ingress: [{ ip: "192.0.2.7" }] })],
    ["an internal address", gateway, served("a/b", { ingress: [{ ip: "10.0.0.6" }] })],
    ["a host name", octavia, served("a/b", { ingress: [{ hostname: "192.0.2.7.nip.io" }] })],
    ["spec.loadBalancerIP", [ip()], served("a/b", { requestedAddress: "192.0.2.7" })],
    [
      "another spelling",
      [port({ fixed_ips: [{ ip_address: "fd00::a" }] })],
      served("a/b", { requestedAddress: "FD00:0::A" }),
    ],
    ["the description, during the build", [ip()], serviceView("shop/web")],
    ["the group's name, after a restore under a new UID", [group()], served("shop/web")],
  ])("%s", (_, resources, service) => {
    expect(judge(resources)).not.toEqual([]);
    expect(judge(resources, { services: [service] })).toEqual([]);
  });

  it.each([
    ["a Node or set of its server", { serverIDs: new Set([SERVER]) }],
    ["a set that names it", { named: ["port"] }],
    ["a policy that retains it", { retainedSlots: new Set(["storage/ceph/0"]) }],
  ])("%s", (_, census) => expect(judge([nic()], census)).toEqual([]));
});

it.each([
  ["attached to vm", [port({ device_id: "vm" }), gatewayIP()], {}],
  ["attached to trunk", [nic({ device_owner: "trunk:subport" })], {}],
  ["holds 192.0.2.7", [port(), gatewayIP({ description: "mine" })], {}],
  ["holds 192.0.2.7", [balancer(), ip({ port_id: "vip", description: mark("octavia", "them") })], {}],
  ["shares it", [balancer({ tags: [WEB, "kube_service_dev_a_b", mark("octavia")] }), ip({ port_id: "vip" })], {}],
  ["shares it", [balancer(), listener({ tags: [API, mark("octavia", "them")] })], {}],
  ["shares it", [balancer({ tags: [WEB, API, mark("octavia")] }), listener({ tags: [API] })], {}],
  ["shares it", [balancer(), listener({ tags: ["keep"] })], {}],
  ["PENDING_UPDATE", [balancer({ provisioning_status: "PENDING_UPDATE" })], {}],
  ["no Node's", [group(), port({ description: "", device_id: "vm", security_groups: ["group"] })], {}],
  ["CRDs are not installed", [nic()], { retainedSlots: undefined }],
  ["Service a/b", [port(), gatewayIP()], { services: [serviceView("a/b")] }],
  ["Service a/b", [gatewayIP({ port_id: null })], { services: [serviceView("a/b")] }],
  ["Service a/b", [port()], { services: [served("a/b", { backend: "gateway", movingFrom: "octavia" })] }],
  ["--min-age", [port({ created_at: "2026-03-01T11:50:01Z" })], {}],
  ["--min-age", [balancer({ updated_at: "2026-03-01T11:50:01" }), ip({ port_id: "vip" })], {}],
  ["--min-age", [port({ created_at: "" })], {}],
  ["--min-age", [port()], { now: Number.NaN }],
  ["only with ip", [port(), gatewayIP({ updated_at: "2026-03-01T11:59:00Z" })], {}],
  [
    "another namespace",
    [balancer({ tags: [WEB, API, mark("octavia")] }), ip({ port_id: "vip" })],
    { namespace: "shop" },
  ],
])("leaves alone: %s (%#)", (reason, resources, census) => {
  const found = judge(resources, census);
  expect(found[0].ruling.reason).toContain(reason);
  expect(new Set(found.map(({ ruling }) => ruling.action))).toEqual(new Set(["Leave"]));
});

it("takes Octavia's times for UTC, and lets go at exactly --min-age", () => {
  expect(judge([balancer({ created_at: "2026-03-01T11:50:00" })])).toMatchObject([
    { ageMs: 600_000, ruling: { action: "Delete" } },
  ]);
});

it("keeps to a namespace, whose resources another namespace's Service can still claim", () => {
  const all = [balancer(), ip({ port_id: "vip" }), group(), port(), nic({ id: "nic" })];
  expect(actions(all, { namespace: "shop" })).toEqual({ lb: "Delete", ip: "Delete", group: "Delete" });
  expect(actions(all, { namespace: "sho" })).toEqual({});
  const services = [served("blog/api", { requestedAddress: "192.0.2.7" })];
  expect(actions(all, { namespace: "shop", services })).toEqual({ group: "Delete" });
});

describe("by hand", () => {
  const LB = "openstack loadbalancer delete --cascade --wait lb";
  const IP = "openstack floating ip delete ip";
  const inTree = balancer({ name: IN_TREE, tags: [], description: `Kubernetes external service ${IN_TREE}` });
  const node = port({ description: "", device_id: SERVER, security_groups: ["group"] });

  it.each([
    ["OCCM", [balancer({ tags: [WEB] }), ip({ ...allocated(""), port_id: "vip" })], [LB, IP]],
    ["in-tree", [inTree, ip({ description: "", port_id: "vip" })], [LB, IP]],
    ["ch-k8s-lbaas", [port(LBAAS), gatewayIP(LBAAS)], ["openstack port delete port", IP]],
    [
      "OCCM",
      [group({ description: "Security Group for shop/web Service LoadBalancer in cluster prod" }), node],
      ["openstack port unset --security-group=group port", "openstack security group delete group"],
    ],
  ])("is all that %s left", (maker, resources, commands) => {
    const found = judge(resources, { serverIDs: new Set([SERVER]) });
    for (const one of found) expect(one).toMatchObject({ maker, proven: false, ruling: { action: "ByHand" } });
    expect(found.flatMap(commandsFor)).toEqual(commands);
  });

  it("is a vanished guest's listener on a borrowed load balancer", () => {
    const found = judge([balancer({ name: "mine", tags: [API] }), listener()]);
    expect(found).toMatchObject([{ kind: "Listener", address: "10.0.0.5:443", ruling: { action: "ByHand" } }]);
    expect(commandsFor(found[0])).toEqual([
      "openstack loadbalancer pool delete --wait pool",
      "openstack loadbalancer listener delete --wait listener",
    ]);
  });

  it.each([
    ["a b'$c", String.raw`'a b'\''$c'`],
    ["--all", "-- --all"],
  ])("keeps the ID %s one argument", (id, written) => {
    expect(commandsFor(judge([port({ id })])[0])).toEqual([`openstack port delete ${written}`]);
  });
});

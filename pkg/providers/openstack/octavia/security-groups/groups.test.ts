import { randomUUID } from "node:crypto";
import { beforeEach, describe, expect, test } from "vitest";
import { useNeutronScene } from "../../../../../test/support/neutron-scene.ts";
import { SecurityGroups } from "./groups.ts";

const s = useNeutronScene();
const SUBNET = "10.0.0.0/16";
let berth;
let nodes;

const restart = () => void (berth = new SecurityGroups(s.context()));
const node = async (name: string, fields = {}) => ({ node: name, ...(await s.port(fields)) });
const nameOf = (key = "shop/web") => `lb-sg-${s.service(key).uid}-${key.replace("/", "-")}`;
const groupsNamed = (name = nameOf()) => s.cloud.list("neutron", "security-groups", `name=${name}`);
const portOf = async ({ portID }) => (await s.cloud.must("neutron", "GET", `/ports/${portID}`)).port;
const setGroups = ({ portID }, security_groups) =>
  s.cloud.must("neutron", "PUT", `/ports/${portID}`, { port: { security_groups } });
const post = async (kind, fields) =>
  (await s.cloud.must("neutron", "POST", `/${kind.replaceAll("_", "-")}s`, { [kind]: fields }))[kind];
const allow = ({ id }, port, fields) =>
  post("security_group_rule", {
    security_group_id: id,
    direction: "ingress",
    protocol: "tcp",
    port_range_min: port,
    port_range_max: port,
    ...fields,
  });
const nodePort = (port: number) =>
  s.service("shop/web", { ports: [{ name: "p", protocol: "TCP", port: 80, nodePort: port }] });

function ensure({ key = "shop/web", ...options } = {}) {
  const request = { managed: true, memberSubnetID: s.cloud.ids.subnet, members: nodes, preservesClientIP: false };
  return berth.ensure({ service: s.service(key), ...request, ...options }, s.signal);
}

async function rules(name?: string) {
  const [group, ...more] = await groupsNamed(name);
  expect(more).toEqual([]);
  return group.security_group_rules
    .filter(({ direction }) => name === undefined || direction === "ingress")
    .map((rule) => `${rule.protocol} ${rule.port_range_min} ${rule.remote_ip_prefix}`)
    .sort();
}

async function bearers() {
  const [{ id }] = await groupsNamed();
  return (await s.cloud.ports())
    .filter(({ security_groups }) => security_groups.includes(id))
    .map((port) => port.id)
    .sort();
}

const portsOf = (members) => members.map(({ portID }) => portID).sort();

beforeEach(async () => {
  nodes = [await node("a"), await node("b")];
  restart();
});

test("a secondary interface's port is neither given the group nor rid of it", async () => {
  const secondary = { description: "berth-ccm.dev/cluster=any" };
  const [lacking, bearing] = [await node("c", secondary), await node("d", secondary)];
  await ensure();
  await setGroups(bearing, [(await groupsNamed())[0].id]);
  restart();
  await ensure({ members: [...nodes, lacking] });
  expect(await bearers()).toEqual(portsOf([...nodes, bearing]));
});

describe("rules", () => {
  test("a marked group opens the node ports to the member subnet, on Nodes without a providerID", async () => {
    const ports = [{ protocol: "TCP", nodePort: 30_080 }, { protocol: "UDP", nodePort: 30_053 }, { protocol: "TCP" }];
    s.service("shop/web", { ports, healthCheckNodePort: 31_000, sourceRanges: ["192.0.2.0/24"] });
    const before = (await portOf(nodes[0])).security_groups;
    expect(await ensure()).toEqual({ warnings: [] });
    expect(await rules()).toEqual([`tcp 30080 ${SUBNET}`, `tcp 31000 ${SUBNET}`, `udp 30053 ${SUBNET}`]);
    const [{ id, description }] = await groupsNamed();
    expect(description).toBe(
      `Security Group for shop/web Service LoadBalancer [berth-ccm.dev/v1 octavia ${s.cluster.id}] in cluster prod`,
    );
    expect((await portOf(nodes[0])).security_groups.sort()).toEqual([...before, id].sort());
    expect(await bearers()).toEqual(portsOf(nodes));
  });

  test("a new node port is opened before the old one is closed", async () => {
    await ensure();
    s.calls();
    nodePort(30_443);
    await ensure();
    expect(s.calls()).toEqual(["POST security-group-rules", "DELETE security-group-rules"]);
    expect(await rules()).toEqual([`tcp 30443 ${SUBNET}`]);
  });

  test("with OVN they admit the source ranges of the members' family, or everyone", async () => {
    s.service("shop/web", { healthCheckNodePort: 31_000 });
    await ensure({ preservesClientIP: true });
    expect(await rules()).toEqual(["tcp 30080 0.0.0.0/0", `tcp 31000 ${SUBNET}`]);
    s.service("shop/web", { sourceRanges: ["192.0.2.0/24", "198.51.100.0/24", "2001:db8::/32"] });
    await ensure({ preservesClientIP: true });
    expect(await rules()).toEqual(["tcp 30080 192.0.2.0/24", "tcp 30080 198.51.100.0/24", `tcp 31000 ${SUBNET}`]);
  });

  test("without a member subnet, a Node's server tells its port and its subnet", async () => {
    const device_id = randomUUID();
    const member = await node("v6", { device_id, fixed_ips: [{ subnet_id: s.cloud.ids.subnet6 }] });
    await ensure({ memberSubnetID: undefined, members: [{ ...member, providerID: `openstack:///${device_id}` }] });
    expect([await rules(), await bearers()]).toEqual([["tcp 30080 fd00:10::/64"], [member.portID]]);
  });

  test("a full quota is a refusal that closes nothing", async () => {
    await ensure();
    await s.cloud.setQuota({ security_group: 0, security_group_rule: 0 });
    nodePort(30_443);
    const outcomes = await Promise.allSettled([ensure(), ensure({ key: "shop/new" })]);
    await s.cloud.setQuota({ security_group: -1, security_group_rule: -1 });
    expect(outcomes.map(({ reason }) => reason?.reason)).toEqual(["QuotaExceeded", "QuotaExceeded"]);
    expect(await rules()).toEqual([`tcp 30080 ${SUBNET}`]);
  });
});

describe("ports", () => {
  test("the group follows the members, and stays while there is none", async () => {
    await ensure();
    const members = [nodes[1], await node("c")];
    await ensure({ members });
    await ensure({ members: [] });
    expect(await bearers()).toEqual(portsOf(members));
  });

  test("Services at once, and someone else's edit, lose no group", async () => {
    const { id } = await post("security_group", { name: "theirs" });
    s.cloud.fault(
      { method: "PUT", path: new RegExp(nodes[0].portID), times: 1 },
      { before: () => setGroups(nodes[0], [id]) },
    );
    const keys = ["shop/a", "shop/b", "shop/c"];
    await Promise.all(keys.map((key) => ensure({ key })));
    expect(s.calls().filter((call) => call === "PUT ports")).toHaveLength(7);
    const made = await Promise.all(keys.map(async (key) => (await groupsNamed(nameOf(key)))[0].id));
    expect((await portOf(nodes[0])).security_groups.sort()).toEqual([id, ...made].sort());
  });

  test("a Node with no port, or no port security, draws a warning and costs nothing again", async () => {
    const members = [
      ...nodes,
      { node: "metal", address: "192.0.2.9" },
      await node("open", { port_security_enabled: false }),
    ];
    s.service("shop/web", { sourceRanges: ["192.0.2.0/24"] });
    await ensure({ members, preservesClientIP: true });
    s.calls();
    expect((await ensure({ members, preservesClientIP: true })).warnings).toEqual([
      { reason: "SecurityGroupNotApplied", message: expect.stringContaining("metal") },
      { reason: "LoadBalancerSourceRangesIgnored", message: expect.stringContaining("off on open") },
    ]);
    expect([s.calls(), await bearers()]).toEqual([[], portsOf(nodes)]);
  });
});

describe("cost and repair", () => {
  const pass = (options = {}) => Promise.all(["shop/a", "shop/b", "shop/c"].map((key) => ensure({ key, ...options })));

  test("an unchanged Service costs no call, and a restart three reads", async () => {
    await pass();
    s.calls();
    await pass();
    expect(s.calls()).toEqual([]);
    restart();
    await pass();
    expect(s.calls()).toEqual(["GET security-groups", "GET ports", "GET subnets"]);
  });

  test("with the option off a Service costs nothing, and a group from before is removed", async () => {
    await pass({ managed: false });
    await berth.release(s.service("shop/a"), s.signal);
    expect(s.calls()).toEqual(["GET security-groups"]);
    await ensure();
    await ensure({ managed: false });
    expect(await groupsNamed()).toEqual([]);
  });

  test.each(["security-groups", "security-group-rules"])("a lost reply from %s makes nothing twice", async (path) => {
    s.cloud.fault({ method: "POST", path: new RegExp(path), times: 1 }, "lose-reply");
    await expect(ensure()).rejects.toThrow();
    await ensure();
    expect([await rules(), await bearers()]).toEqual([[`tcp 30080 ${SUBNET}`], portsOf(nodes)]);
  });

  test("a resync undoes edits by hand, and removes a twin and a deleted Service's group", async () => {
    await Promise.all([ensure(), ensure({ key: "shop/gone" })]);
    const [gone, [group]] = [nameOf("shop/gone"), await groupsNamed()];
    s.services.delete("shop/gone");
    await Promise.all([
      allow(group, 22),
      setGroups(nodes[0], []),
      post("security_group", { name: group.name, description: group.description }),
    ]);
    await berth.resync(s.signal);
    await ensure();
    expect([await rules(), await bearers()]).toEqual([[`tcp 30080 ${SUBNET}`], portsOf(nodes)]);
    expect(await groupsNamed(gone)).toEqual([]);
  });

  test("a Service restored under a new UID keeps its old group until it has a new one", async () => {
    await ensure();
    const old = nameOf();
    s.service("shop/web", { uid: randomUUID() });
    await berth.resync(s.signal);
    expect(await groupsNamed(old)).toHaveLength(1);
    await ensure();
    await berth.resync(s.signal);
    expect(await groupsNamed(old)).toEqual([]);
  });
});

describe("what others made", () => {
  const description = "Security Group for shop/web Service LoadBalancer in cluster prod";

  test("OCCM's group is marked in place, and in the end goes with its port tag", async () => {
    const group = await post("security_group", { name: nameOf(), description });
    for (const { id } of group.security_group_rules)
      await s.cloud.must("neutron", "DELETE", `/security-group-rules/${id}`);
    await allow(group, 30_080, { protocol: "TCP", remote_ip_prefix: SUBNET });
    for (const member of nodes) await setGroups(member, [group.id]);
    await s.cloud.must("neutron", "PUT", `/ports/${nodes[0].portID}/tags`, { tags: ["theirs", group.id] });
    await ensure();
    expect(s.calls().filter((call) => !call.startsWith("GET"))).toEqual(["PUT security-groups"]);
    await berth.release(s.service("shop/web"), s.signal);
    expect(await groupsNamed()).toEqual([]);
    expect(await portOf(nodes[0])).toMatchObject({ security_groups: [], tags: ["theirs"] });
  });

  test("the in-tree provider's group moves from the VIP to the Nodes, and its open port never reaches them", async () => {
    const group = await post("security_group", { name: nameOf(), description });
    const theirs = await post("security_group", { name: "nodes" });
    await allow(group, 80, { remote_ip_prefix: "0.0.0.0/0" });
    for (const ethertype of ["IPv4", "IPv6"]) await allow(theirs, 30_080, { remote_group_id: group.id, ethertype });
    await allow(theirs, 22, { remote_group_id: group.id, description: "by the operator" });
    await s.port({ security_groups: [group.id] });
    const before = async () => expect(await rules()).toEqual([`tcp 30080 ${SUBNET}`]);
    s.cloud.fault({ method: "PUT", path: new RegExp(nodes[0].portID) }, { before });
    await ensure();
    expect([await bearers(), await rules("nodes")]).toEqual([portsOf(nodes), ["tcp 22 null"]]);
    expect((await groupsNamed())[0]).toMatchObject({
      id: group.id,
      description: expect.stringContaining(s.cluster.id),
    });
  });

  test("another cluster's group is refused and never removed", async () => {
    await post("security_group", { name: nameOf(), description: "[berth-ccm.dev/v1 octavia another]" });
    await expect(ensure()).rejects.toMatchObject({ reason: "ForeignSecurityGroup" });
    await berth.release(s.service("shop/web"), s.signal);
    await berth.resync(s.signal);
    expect(s.cloud.writes()).toEqual([]);
  });
});

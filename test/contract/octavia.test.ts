import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addNetwork, clientOf, contractCloud, idsOf, outcome, signal } from "./contract.ts";

const NO_SUCH_ID = "00000000-0000-4000-8000-000000000000";

const memberAt = (address: string) => ({ name: address, address, protocol_port: 30_080 });

const LISTENER = {
  protocol: "TCP",
  protocol_port: 80,
  tags: ["mine"],
  default_pool: {
    name: "pool",
    protocol: "TCP",
    lb_algorithm: "ROUND_ROBIN",
    members: [memberAt("10.0.9.1"), { ...memberAt("10.0.9.2"), monitor_port: 99 }],
    healthmonitor: { type: "TCP", delay: 5, timeout: 9, max_retries: 1 },
  },
};

let cloud;
let octavia;
let neutron;
/** Tests share two load balancers, because each takes the lab seconds: `full` has children, `bare` has none. */
let full;
let bare;
let ownPort;
let whilePending;

const read = async () => (await cloud.loadBalancers()).find(({ id }) => id === full.id);
const create = (fields) => octavia.loadBalancers.create({ vip_subnet_id: cloud.ids.subnet, ...fields }, signal);
const addListener = (fields) =>
  octavia.listeners.create({ loadbalancer_id: full.id, protocol: "TCP", protocol_port: 81, ...fields }, signal);

async function settling(write: Promise<unknown>) {
  const result = await write;
  expect(await cloud.settled(full.id)).toMatchObject({ provisioning_status: "ACTIVE" });
  return result;
}

beforeAll(async () => {
  cloud = await contractCloud();
  ({ octavia, neutron } = clientOf(cloud));
  ownPort = await neutron.ports.create({ network_id: cloud.ids.network }, signal);
  bare = await create({ name: "WEB", vip_port_id: ownPort.id });
  const release = cloud.provisioning?.hold();
  full = await create({
    name: "web",
    tags: ["a/b"],
    additional_vips: [{ subnet_id: cloud.ids.subnet6 }],
    listeners: [LISTENER],
  });
  whilePending = await Promise.all(
    [
      addListener({}),
      octavia.loadBalancers.update(full.id, { name: "other" }, signal),
      octavia.loadBalancers.deleteCascading(full.id, signal),
    ].map(outcome),
  );
  release?.();
  for (const { id } of [bare, full]) await cloud.settled(id);
});

describe("a new load balancer", () => {
  test("has its addresses, port and children's IDs in the answer, and is locked until it is built", async () => {
    expect(full).toMatchObject({
      provisioning_status: "PENDING_CREATE",
      provider: "amphora",
      tags: ["a/b"],
      vip_address: expect.stringMatching(/^10\.0\./),
      vip_network_id: cloud.ids.network,
      additional_vips: [{ ip_address: expect.stringMatching(/^fd00:10::/) }],
      listeners: [{ id: expect.any(String) }],
      pools: [{ id: expect.any(String) }],
    });
    expect(whilePending).toEqual(["409 Busy", "409 Busy", "409 Busy"]);
  });

  test("has a port in the project, whose security group the project cannot see", async () => {
    const port = await neutron.ports.get(full.vip_port_id, signal);
    expect(port).toMatchObject({ name: `octavia-lb-${full.id}`, device_owner: "Octavia", device_id: `lb-${full.id}` });
    expect(port.security_groups).toHaveLength(1);
    expect(await neutron.securityGroups.get(port.security_groups[0], signal)).toBeUndefined();
  });

  test("shows its children, with their defaults, in project-wide lists", async () => {
    const own = { project_id: cloud.ids.project };
    const [loadbalancers, listeners, pools] = [[{ id: full.id }], full.listeners, full.pools];
    expect(await octavia.listeners.list(own, signal)).toMatchObject([
      {
        loadbalancers,
        provisioning_status: "ACTIVE",
        default_pool_id: pools[0].id,
        tags: ["mine"],
        connection_limit: -1,
        allowed_cidrs: [],
        timeout_client_data: 50_000,
        timeout_member_connect: 5000,
        timeout_tcp_inspect: 0,
      },
    ]);
    const [monitor] = await octavia.monitors.list(own, signal);
    expect(monitor).toMatchObject({ pools, timeout: 9, max_retries_down: 3, url_path: null });
    expect(await octavia.pools.list(own, signal)).toMatchObject([
      { loadbalancers, listeners, healthmonitor_id: monitor.id, session_persistence: null, members: [{}, {}] },
    ]);
  });

  test("shows every member's address in its status tree", async () => {
    const { members } = (await octavia.statusTree(full.id, signal)).listeners[0].pools[0];
    expect(members.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject(
      ["10.0.9.1", "10.0.9.2"].map(memberAt),
    );
    expect(await octavia.statusTree(NO_SUCH_ID, signal)).toBeUndefined();
  });
});

describe("Octavia's lists", () => {
  test("ignore the case of a name, which the client does not", async () => {
    expect(await cloud.list("octavia", "loadbalancers", "name=web")).toHaveLength(2);
    expect(idsOf(await octavia.loadBalancers.list({ name: "web" }, signal))).toEqual([full.id]);
  });

  test("filter by tag and by parent", async () => {
    expect(idsOf(await octavia.loadBalancers.list({ tags: "a/b" }, signal))).toEqual([full.id]);
    for (const children of [octavia.listeners, octavia.pools]) {
      expect(await children.list({ loadbalancer_id: full.id }, signal)).toHaveLength(1);
      expect(await children.list({ loadbalancer_id: bare.id }, signal)).toEqual([]);
    }
    expect(await outcome(octavia.loadBalancers.list({ colour: "red" }, signal))).toBe("400 ClientFault");
  });

  test("link to the next page without the filters, which the client keeps", async () => {
    const { loadbalancers_links } = await cloud.must("octavia", "GET", "/loadbalancers?name=WEB&limit=1");
    expect(loadbalancers_links[0].href).not.toContain("name=");
    expect(idsOf(await octavia.loadBalancers.list({ limit: 1 }, signal))).toEqual(idsOf([bare, full]));
    expect(idsOf(await octavia.loadBalancers.list({ limit: 1, vip_port_id: ownPort.id }, signal))).toEqual([bare.id]);
  });

  test("refuse a marker that names nothing", async () => {
    expect(await outcome(octavia.pools.list({ limit: 1, marker: NO_SUCH_ID }, signal))).toBe("400 InvalidMarker");
  });
});

describe("Octavia", () => {
  test("tells its version, and is in the catalog", async () => {
    expect(await octavia.version(signal)).toBe("2.26");
    expect(await clientOf(cloud).hasService("octavia", signal)).toBe(true);
    expect(await clientOf(cloud, { region: "Elsewhere" }).hasService("octavia", signal)).toBe(false);
  });

  test("tells a missing load balancer from another project's", async () => {
    expect(await octavia.loadBalancers.get(NO_SUCH_ID, signal)).toBeUndefined();
    await octavia.listeners.delete(NO_SUCH_ID, signal);
    const stranger = clientOf(await cloud.newProject({ bare: true })).octavia;
    expect(await outcome(stranger.loadBalancers.get(full.id, signal))).toBe("403 PolicyForbidden");
    expect(await stranger.loadBalancers.list({}, signal)).toEqual([]);
  });

  const pool = { protocol: "TCP", lb_algorithm: "ROUND_ROBIN" };
  const members = () => octavia.members(full.pools[0].id);
  const monitor = () => ({ pool_id: full.pools[0].id, type: "TCP", delay: 5, timeout: 3, max_retries: 1 });
  test.each([
    ["a second listener on a port", "409 Duplicate", () => addListener({ protocol_port: 80 })],
    ["HTTP on a port that TCP has", "409 Duplicate", () => addListener({ protocol: "HTTP", protocol_port: 80 })],
    [
      "a second pool",
      "409 Duplicate",
      () => octavia.pools.create({ ...pool, listener_id: full.listeners[0].id }, signal),
    ],
    ["a second monitor", "409 Duplicate", () => octavia.monitors.create(monitor(), signal)],
    ["the same member twice", "409 Duplicate", () => members().create(memberAt("10.0.9.1"), signal)],
    ["a header on TCP", "400 ClientFault", () => addListener({ insert_headers: { "X-Forwarded-For": "true" } })],
    ["TLS without a certificate", "400 ClientFault", () => addListener({ protocol: "TERMINATED_HTTPS" })],
    [
      "another family's range",
      "400 ClientFault",
      () => addListener({ loadbalancer_id: bare.id, allowed_cidrs: ["::/0"] }),
    ],
    ["a provider that it lacks", "400 ClientFault", () => create({ provider: "nobody" })],
    ["a VIP that is taken", "500 IpAddressAlreadyAllocated", () => create({ vip_address: full.vip_address })],
    ["to delete children unasked", "400 ClientFault", () => octavia.loadBalancers.delete(full.id, signal)],
  ])("refuses %s with %s", async (_, expected, call) => {
    expect(await outcome(call())).toBe(expected);
  });

  test("refuses a nested pool without a name, and leaves the VIP port behind", async () => {
    const listeners = [{ protocol: "TCP", protocol_port: 80, default_pool: pool }];
    expect(await outcome(create({ listeners }))).toBe("400 ClientFault");
    const leaked = (await cloud.ports()).filter(({ id }) => ![full.vip_port_id, ownPort.id].includes(id));
    expect(leaked).toMatchObject([{ device_owner: "Octavia", description: "" }]);
    await neutron.ports.delete(leaked[0].id, {}, signal);
  });

  test("refuses a load balancer past the quota", async () => {
    onTestFinished(() => cloud.setOctaviaQuota({ loadbalancer: -1 }));
    await cloud.setOctaviaQuota({ loadbalancer: 2 });
    expect(await outcome(create({}))).toBe("403 OverQuota");
  });
});

describe("a change", () => {
  test("of members keeps the IDs of those that stay, and resets what the batch leaves out", async () => {
    const [{ id, members }] = (await read()).pools;
    expect(members[1]).toMatchObject({ address: "10.0.9.2", monitor_port: 99 });
    await settling(octavia.replaceMembers(id, ["10.0.9.2", "10.0.9.3"].map(memberAt), signal));
    expect((await read()).pools[0].members).toMatchObject([
      { id: members[1].id, monitor_port: null, provisioning_status: "ACTIVE" },
      { address: "10.0.9.3", subnet_id: null },
    ]);
  });

  test("of one member by hand moves the load balancer's updated_at", async () => {
    const { updated_at, pools } = await read();
    cloud.world?.skip(1000);
    await expect.poll(() => (cloud.world?.now() ?? Date.now()) - Date.parse(`${updated_at}Z`)).toBeGreaterThan(1000);
    await settling(octavia.members(pools[0].id).update(pools[0].members[0].id, { weight: 7 }, signal));
    expect((await read()).updated_at > updated_at).toBe(true);
  });

  test("sets and resets a listener's ranges and a pool's persistence", async () => {
    const change = async (allowed_cidrs, session_persistence) => {
      await settling(octavia.listeners.update(full.listeners[0].id, { allowed_cidrs }, signal));
      await settling(octavia.pools.update(full.pools[0].id, { session_persistence }, signal));
      const [listener] = (await read()).listeners;
      return [listener.allowed_cidrs, listener.pool.session_persistence?.type];
    };
    expect(await change(["192.0.2.0/24"], { type: "SOURCE_IP" })).toEqual([["192.0.2.0/24"], "SOURCE_IP"]);
    expect(await change([], null)).toEqual([null, undefined]);
  });

  test("lets UDP share a port with TCP, and leaves a deleted listener's pool behind", async () => {
    const udp = await settling(addListener({ protocol: "UDP", protocol_port: 80 }));
    const fields = { listener_id: udp.id, protocol: "UDP", lb_algorithm: "ROUND_ROBIN" };
    const { id } = await settling(octavia.pools.create(fields, signal));
    await settling(octavia.listeners.delete(udp.id, signal));
    expect(await octavia.pools.get(id, signal)).toMatchObject({ listeners: [] });
  });

  test("that deletes a pool takes its monitor along, and leaves its listener", async () => {
    await settling(octavia.pools.delete(full.pools[0].id, signal));
    expect(await octavia.monitors.list({}, signal)).toEqual([]);
    expect(await octavia.listeners.list({}, signal)).toMatchObject([{ default_pool_id: null }]);
  });
});

describe("deleting a load balancer", () => {
  test("works in ERROR, where a subnet with one free address puts it and an update is refused", async () => {
    const { subnet_id } = await addNetwork(cloud, "10.1.0.0/30");
    const { id } = await create({ vip_subnet_id: subnet_id });
    expect(await outcome(create({ vip_subnet_id: subnet_id }))).toBe("500 IpAddressGenerationFailure");
    expect(await cloud.settled(id)).toMatchObject({ provisioning_status: "ERROR" });
    expect(await outcome(octavia.loadBalancers.update(id, { name: "x" }, signal))).toBe("409 ClientFault");
    expect(await outcome(addListener({ loadbalancer_id: id }))).toBe("409 Busy");
    await octavia.loadBalancers.delete(id, signal);
    expect(await cloud.settled(id)).toBeUndefined();
  });

  test("takes its children and its own port, and leaves a floating IP and a port that it was given", async () => {
    const target = { floating_network_id: cloud.ids.publicNetwork, port_id: full.vip_port_id };
    const floating = await neutron.floatingIPs.create(target, signal);
    for (const { id } of [full, bare]) await octavia.loadBalancers.deleteCascading(id, signal);
    for (const { id } of [full, bare]) expect(await cloud.settled(id)).toBeUndefined();
    expect(await octavia.pools.list({}, signal)).toEqual([]);
    expect(await cloud.ports()).toMatchObject([{ id: ownPort.id, security_groups: [] }]);
    expect(await neutron.floatingIPs.get(floating.id, signal)).toMatchObject({ port_id: null });
  });
});

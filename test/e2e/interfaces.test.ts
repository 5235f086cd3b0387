// Secondary interfaces on the real Nova and Neutron, with berth-ccm and a berth-node for each Node. The lab boots no
// guest, so the test plugs a veth into a Node's namespace for each port that Neutron shows on its server. Each test
// builds on those before it.
import { beforeAll, expect, test, vi } from "vitest";
import { type CCM, ready, startCCM } from "../support/ccm.ts";
import { installInterfaceAPI, POLICIES, SETS } from "../support/interface-api.ts";
import { type LabScene, PATIENTLY, startLabScene } from "../support/lab-scene.ts";
import type { Netns } from "../support/netns.ts";
import { createNodeHost, createSegment } from "../support/node-agent.ts";
import { type Program, until } from "../support/process.ts";

const NODES = ["one", "two"];
const [NORMAL, DIRECT] = ["fast/storage/0", "fast/rdma/0"];
const NODE_PORT = 30_080;

let lab: LabScene;
let ccm: CCM;
let segment: Netns;
let group: string;
/** The user's own second port on server `one`, as Neutron showed it before berth ran. */
let brought;
const hosts = {};
const agents: Record<string, Program> = {};
/** By the port's ID. */
const plugged = new Map<string, { unplug(): Promise<unknown> }>();
/** Each distinct list of InternalIPs that each Node has ever shown. */
const internalIPs = { one: new Set<string>(), two: new Set<string>() };

const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: PATIENTLY.timeoutMs, interval: 1000 });
const allPorts = () => lab.cloud.list("neutron", "ports", `project_id=${lab.cloud.ids.project}`);
const namesIn = async (path: string) => (await lab.cluster.api("GET", path)).items.map(({ metadata }) => metadata.name);
const setPool = (name: string, pool: string | null) => lab.kube.patchNode(name, { metadata: { labels: { pool } } });

async function startBerth() {
  const args = ["--node-status-update-frequency=5s"];
  ccm = await ready(await startCCM({ cluster: lab.cluster, cloud: lab.cloud, args, outlivesTest: true }));
}

/** The ports that bear berth's name for that Node's server. */
const createdFor = (name: string, ports) =>
  ports.filter((port) => port.name.startsWith(`berth:${lab.servers[name].id}:`));
const portOf = (name: string, slot: string, ports) => createdFor(name, ports).find((port) => port.name.endsWith(slot));

/** Does the hypervisor's work, and gives the project's ports. */
async function hotPlug() {
  const ports = await allPorts();
  for (const [id, nic] of plugged) {
    if (ports.some((port) => port.id === id && port.device_id)) continue;
    plugged.delete(id);
    await nic.unplug();
  }
  for (const name of NODES) {
    const { id, portID } = lab.servers[name];
    for (const port of ports.filter((each) => each.device_id === id && each.id !== portID && !plugged.has(each.id))) {
      plugged.set(port.id, await hosts[name].plug(port.mac_address, segment));
    }
  }
  return ports;
}

async function linkOf(name: string, port) {
  const links = JSON.parse(await hosts[name].netns.ip("-json", "address"));
  const link = links.find(({ address }) => address === port.mac_address);
  return (
    link && {
      mtu: link.mtu,
      addresses: link.addr_info.filter(({ scope }) => scope === "global").map(({ local }) => local),
    }
  );
}

/** Waits until these Nodes have exactly the two NICs of the policy `fast`, from Neutron to the link. Gives the ports. */
const equipped = (names: string[]) =>
  eventually(async () => {
    const ports = await hotPlug();
    for (const name of names) {
      const [normal, direct] = [NORMAL, DIRECT].map((slot) => portOf(name, slot, ports));
      const device_id = lab.servers[name].id;
      expect(createdFor(name, ports)).toHaveLength(2);
      expect(normal).toMatchObject({ device_id, "binding:vnic_type": "normal", security_groups: [group] });
      expect(direct).toMatchObject({ device_id, "binding:vnic_type": "direct" });
      expect(await linkOf(name, normal)).toEqual({ mtu: 1300, addresses: [normal.fixed_ips[0].ip_address] });
      expect(await linkOf(name, direct)).toMatchObject({ addresses: [] });
    }
    const { status } = await lab.cluster.api("GET", `${POLICIES}/fast`);
    expect(status.readyNodes).toBeGreaterThanOrEqual(names.length);
    return ports;
  });

const released = (name: string) => eventually(async () => expect(createdFor(name, await hotPlug())).toEqual([]));

const createPolicy = (name: string, matchLabels: object, interfaces: object[]) =>
  lab.cluster.api("POST", POLICIES, {
    apiVersion: "berth-ccm.dev/v1alpha1",
    kind: "InterfacePolicy",
    metadata: { name },
    spec: { nodeSelector: { matchLabels }, interfaces },
  });

async function createNetwork(name: string, cidr: string) {
  const { id } = await lab.cloud.create("neutron", "network", { name });
  await lab.cloud.create("neutron", "subnet", { name: `${name}-v4`, network_id: id, ip_version: 4, cidr });
  return id;
}

beforeAll(async () => {
  [lab, segment] = await Promise.all([startLabScene(NODES), createSegment()]);
  const { cloud, cluster, kube, servers } = lab;
  // `a-storage` sorts before the name of the primary network.
  const [own] = await Promise.all([
    createNetwork("own", "10.30.0.0/24"),
    createNetwork("a-storage", "10.20.0.0/24"),
    cloud.create("neutron", "security_group", { name: "clients" }).then(({ id }) => (group = id)),
    installInterfaceAPI(cluster),
  ]);
  const { id } = await cloud.create("neutron", "port", { name: "mine", network_id: own });
  await cloud.attachPort(servers.one.id, id);
  brought = await eventually(async () => {
    const { port } = await cloud.must("neutron", "GET", `/ports/${id}`);
    expect(port.status).toBe("ACTIVE");
    return port;
  });

  (await cluster.watch("/api/v1/nodes")).on("change", ({ metadata, status }) => {
    const internal = status.addresses?.filter(({ type }) => type === "InternalIP").map(({ address }) => address);
    if (internal?.length) internalIPs[metadata.name].add(internal.join());
  });
  await startBerth();
  for (const name of NODES) {
    await kube.createNode(name, { labels: { pool: "fast", host: name } });
    hosts[name] = await createNodeHost(cluster, name);
    agents[name] = await hosts[name].startAgent();
    await until(`${name} to be initialised`, () => kube.initializedNode(name), PATIENTLY);
  }
  await kube.createService("web", { ports: [{ port: 80, nodePort: NODE_PORT }] });
});

test("a policy gives each Node a normal and a direct port, and another adopts the user's own", async () => {
  await createPolicy("fast", { pool: "fast" }, [
    { name: "storage", subnet: { name: "a-storage-v4" }, securityGroups: [{ name: "clients" }], mtu: 1300 },
    { name: "rdma", network: { name: "a-storage" }, vnicType: "direct", addressing: "None" },
  ]);
  await createPolicy("brought", { host: "one" }, [
    { name: "own", source: "Adopt", network: { name: "own" }, securityGroups: [{ name: "clients" }] },
  ]);
  await equipped(NODES);
  await lab.cluster.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "interfacepolicies", "--all");
  const { spec } = await lab.cluster.api("GET", `${SETS}/one`);
  expect(spec.interfaces.find(({ origin }) => origin === "Adopted").portID).toBe(brought.id);
  expect((await linkOf("one", brought)).addresses).toEqual([brought.fixed_ips[0].ip_address]);
});

test("a port that is detached by hand comes back, and one that is deleted is replaced", async () => {
  const before = await allPorts();
  const fates = [
    { name: "one", detached: NORMAL, deleted: DIRECT },
    { name: "two", detached: DIRECT, deleted: NORMAL },
  ];
  await Promise.all(
    fates.map(async ({ name, detached, deleted }) => {
      await lab.cloud.detachPort(lab.servers[name].id, portOf(name, detached, before).id);
      await lab.cloud.must("neutron", "DELETE", `/ports/${portOf(name, deleted, before).id}`);
    }),
  );
  const after = await equipped(NODES);
  for (const { name, detached, deleted } of fates) {
    expect(portOf(name, detached, after).id).toBe(portOf(name, detached, before).id);
    expect(portOf(name, deleted, after).id).not.toBe(portOf(name, deleted, before).id);
  }
});

test("the Nodes' addresses and the load balancer's members take no notice of the new ports", async () => {
  const { cloud, kube, servers } = lab;
  // Once a Node shows its new floating IP, berth has read an answer of Nova's that holds the new ports too.
  const [{ fixed_ips }] = createdFor("two", await allPorts());
  await eventually(async () => {
    const { server } = await cloud.must("nova", "GET", `/servers/${servers.two.id}`);
    expect(server.addresses["a-storage"].map(({ addr }) => addr)).toContain(fixed_ips[0].ip_address);
  });
  const { floating_ip_address } = await cloud.create("neutron", "floatingip", {
    floating_network_id: cloud.ids.publicNetwork,
    port_id: servers.two.portID,
    fixed_ip_address: servers.two.address,
  });
  await eventually(async () => {
    const { addresses } = (await kube.getNode("two")).status;
    expect(addresses.filter(({ type }) => type === "ExternalIP").map(({ address }) => address)).toContain(
      floating_ip_address,
    );
    expect(JSON.stringify(addresses)).not.toContain("10.20.0.");
  });
  await lab.served("web");
  const [{ listeners }] = await lab.loadBalancers();
  expect(listeners[0].targets).toEqual(lab.targets(NODES, NODE_PORT));
  const memberWrites = cloud.writes().filter(({ service }) => service === "octavia");
  expect(JSON.stringify(memberWrites)).toContain(servers.two.address);
  expect(JSON.stringify(memberWrites)).not.toContain("10.20.0.");
});

test("a Node that loses its label loses the ports, and the other Node keeps its own", async () => {
  const ids = async () => createdFor("two", await allPorts()).map(({ id, device_id }) => [id, device_id]);
  const kept = await ids();
  await setPool("one", null);
  await released("one");
  expect((await ids()).sort()).toEqual(kept.sort());
});

test("the ports of a server that was deleted while berth-ccm was down are deleted", async () => {
  await Promise.all([ccm.stop("SIGKILL"), agents.two.stop()]);
  await lab.cloud.deleteServer(lab.servers.two.id);
  expect(createdFor("two", await allPorts())).toHaveLength(2);
  await startBerth();
  await released("two");
  await lab.kube.deleteNode("two");
});

test("deleted policies go once their ports have, and leave the adopted port as it always was", async () => {
  await setPool("one", "fast");
  await equipped(["one"]);
  await lab.cluster.api("DELETE", POLICIES);
  await eventually(async () => expect(await namesIn(POLICIES)).toEqual([]));
  const ports = await allPorts();
  expect(ports.filter(({ name }) => name.startsWith("berth:"))).toEqual([]);
  await eventually(async () => expect(await namesIn(SETS)).toEqual([]));

  // The revision number is among what is compared.
  expect(ports.find(({ id }) => id === brought.id)).toEqual(brought);
  expect(lab.cloud.writes().filter((call) => JSON.stringify(call).includes(brought.id))).toEqual([]);
  expect((await linkOf("one", brought)).addresses).toEqual([]);
  expect([internalIPs.one.size, internalIPs.two.size]).toEqual([1, 1]);
});

// Two berth-nodes, berth-ipam and the real ptp plugin, behind ports that drop foreign source addresses. The test writes
// what the controllers would. Each test goes on from the state that the one before has left.
import { readdirSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, POOLS, SETS } from "../support/interface-api.ts";
import { connect, type Netns } from "../support/netns.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";
import { createSegment } from "../support/node-agent.ts";
import { admitOnly, createPodNode, type PodNode, type Sandbox } from "../support/pod-node.ts";
import { until } from "../support/process.ts";
import { setEntry } from "../support/set-entry.ts";

/** Well below the resync, so that only a noticed change passes. */
const PROMPTLY = { timeout: 20_000 };
const SCALER = { mode: "Static", batchSize: 16, minFreePercent: 50, maxIPs: 4 } as const;
const [CLIENT, NEIGHBOUR, BEYOND] = ["192.0.2.1", "10.40.0.200", "198.51.100.1"];
const NODE_PORTS = { local: 30_080, remote: 30_081 };

let cluster: Cluster;
/** The primary NICs' network, with CLIENT behind its router; and the pods', with NEIGHBOUR on it and BEYOND behind. */
let front: Netns;
let back: Netns;
let one: Awaited<ReturnType<typeof startNode>>;
let two: typeof one;
/** `a` and `b` run on Node one, `c` on Node two. */
let a: Sandbox;
let b: Sandbox;
let c: Sandbox;

const shell = ({ netns }: Pick<PodNode, "netns">, script: string) => netns.run("sh", "-ec", script);
/** All that the agent may touch. ptp itself turns forwarding on, as it is here from the start. */
const networkOf = (host: PodNode) =>
  shell(
    host,
    `ip rule; ip -4 route show table all; ip -4 -oneline address; ip neighbour show proxy; nft list ruleset
     grep -r . /proc/sys/net/ipv4/conf; grep . /proc/sys/net/ipv4/neigh/*/proxy_delay`,
  ).then((text) => text.split("\n").sort());

async function startNode(n: number) {
  const [name, primaryIP, hostIP] = [`node-${n}`, `10.0.0.1${n}`, `10.40.0.${n}0`];
  const ips = [1, 2, 3, 4].map((last) => `10.40.0.${n}${last}`);
  const entry = setEntry(n, { addresses: [], gateway: "10.40.0.1", podIPs: { ...SCALER, subnetID: "pods" } });
  await cluster.api("POST", "/api/v1/nodes", { metadata: { name } });
  const host = await createPodNode(cluster, name);
  const [primary, nic] = [await host.plug(`fa:16:3e:00:01:0${n}`, front), await host.plug(entry.mac, back)];
  await Promise.all([admitOnly(front, primary.port, [primaryIP]), admitOnly(back, nic.port, [hostIP, ...ips])]);
  // The reverse-path filter is strict, as several distributions have it.
  await shell(
    host,
    `ip link set ${primary.name} up; ip address add ${primaryIP}/24 dev ${primary.name}; ip route add default via 10.0.0.1
     echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter; echo 1 > /proc/sys/net/ipv4/ip_forward`,
  );
  const untouched = await networkOf(host);

  const object = { apiVersion: "berth-ccm.dev/v1alpha1", metadata: { name } };
  const spec = { clusterID: "one", providerID: `openstack:///${name}`, interfaces: [entry] };
  await cluster.api("POST", SETS, { ...object, kind: "NodeInterfaceSet", spec });
  await cluster.api("POST", POOLS, { ...object, kind: "NodeNetworkConfig", spec: { requestedIPCount: ips.length } });
  const subnet = { cidr: "10.40.0.0/24", gateway: entry.gateway };
  const status = { observedGeneration: 1, portID: entry.portID, subnet, hostIP, scaler: SCALER, ips };
  await cluster.api("PATCH", `${POOLS}/${name}/status`, { status });
  const agent = await host.startAgent();
  await until("the CNI configuration", host.hasCNIConfig);
  return { ...host, name, primaryIP, hostIP, entry, link: nic.name, untouched, agent };
}

async function startPod(node: PodNode, name: string) {
  await node.schedule(name);
  const sandbox = await node.startSandbox(name);
  await startBackend(sandbox.netns, [80]);
  return sandbox;
}

const page = (address: string) => [`${address} 80`];
const reaches = async (client: Netns, address: string, from?: string) =>
  expect(await ask(client, address, 80, { from })).toEqual(page(address));
const viaNodePort = (port: number, timeoutMs = 10_000) => ask(front, one.primaryIP, port, { from: CLIENT, timeoutMs });

beforeAll(async () => {
  [cluster, front, back] = await Promise.all([
    startCluster(),
    createSegment("10.0.0.1/24", `${CLIENT}/32`),
    createSegment("10.40.0.1/24", `${NEIGHBOUR}/24`, `${BEYOND}/32`),
  ]);
  await Promise.all([installInterfaceAPI(cluster), connect(front, ["10.9.0.1/30"], back, ["10.9.0.2/30"])]);
  await Promise.all([front.route("10.40.0.0/24", "10.9.0.2"), back.route("10.0.0.0/24", "10.9.0.1")]);
  await front.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward");
  [one, two] = await Promise.all([startNode(1), startNode(2), startBackend(back, [80])]);
  [a, b, c] = await Promise.all([startPod(one, "a"), startPod(one, "b"), startPod(two, "c")]);
  // As kube-proxy has them: a client keeps its address only on the way to a pod of this Node.
  await one.netns.nft(`table ip proxy {
    chain in { type nat hook prerouting priority dstnat;
      tcp dport ${NODE_PORTS.local} dnat to ${a.address}:80
      tcp dport ${NODE_PORTS.remote} meta mark set meta mark | 0x4000 dnat to ${c.address}:80; }
    chain out { type nat hook postrouting priority srcnat; meta mark & 0x4000 != 0 masquerade; }; }`);
});

test("a pod reaches a pod on its own Node, and one on another", async () => {
  await Promise.all([reaches(a.netns, b.address), reaches(a.netns, c.address), reaches(c.netns, b.address)]);
});

test("a pod and a host reach each other, on the subnet and beyond its router", async () => {
  for (const host of [NEIGHBOUR, BEYOND]) await Promise.all([reaches(a.netns, host), reaches(back, b.address, host)]);
});

test("a Node reaches its own pod, from either of its addresses, and another Node's", async () => {
  await Promise.all([
    reaches(one.netns, a.address),
    reaches(one.netns, a.address, one.primaryIP),
    reaches(one.netns, c.address),
  ]);
});

test("the reply of a NodePort leaves by the primary NIC, wherever the pod and the client are", async () => {
  expect(await viaNodePort(NODE_PORTS.local)).toEqual(page(a.address));
  expect(await viaNodePort(NODE_PORTS.remote)).toEqual(page(c.address));
  expect(await ask(back, one.primaryIP, NODE_PORTS.remote, { from: NEIGHBOUR })).toEqual(page(c.address));
});

test("the agent has drawn no warning from Node.js", () => {
  expect(one.agent.output).not.toMatch(/^\(node:\d+\) \w*Warning/m);
});

test("traffic flows while the agent is down, and its start mends the table that NodePorts need", async () => {
  const before = await networkOf(one);
  await one.agent.stop();
  await reaches(c.netns, a.address);
  await one.netns.nft("delete table ip berth-pods");
  expect(await viaNodePort(NODE_PORTS.local, 500)).toEqual(["silence"]);

  one.agent = await one.startAgent();
  await expect.poll(() => networkOf(one), PROMPTLY).toEqual(before);
  expect(await viaNodePort(NODE_PORTS.local)).toEqual(page(a.address));
});

test.each([
  ["the NIC goes down", () => `ip link set ${one.link} down`],
  ["its address is removed", () => `ip address flush dev ${one.link}`],
  ["the rules and the marking are flushed", () => "nft flush table ip berth-pods; ip rule flush protocol 153"],
])("all is put back when %s", async (_what, damage) => {
  const before = await networkOf(one);
  await shell(one, damage());
  await expect.poll(() => networkOf(one), PROMPTLY).toEqual(before);
  await back.ip("neighbour", "flush", "all");
  await reaches(back, a.address, NEIGHBOUR);
});

test("DEL takes a pod's rule and proxy entry away, also if one is gone already, and leaves the other pod's", async () => {
  await shell(one, `ip rule delete from ${b.address}`);
  await b.stop();
  await one.unschedule(b.pod);
  expect((await networkOf(one)).join("\n")).not.toContain(b.address);
  await reaches(c.netns, a.address);
});

test("with a truncated lease file, a pod that does not report its address yet keeps it and its traffic", async () => {
  await cluster.api("PATCH", `/api/v1/namespaces/default/pods/${c.pod}/status`, {
    status: { phase: "Pending", podIP: null, podIPs: null },
  });
  await two.agent.stop();
  truncateSync(join(two.stateDir, "leases.json"), 40);
  two.agent = await two.startAgent();
  await expect.poll(async () => (await two.get("/metrics")).body).toContain('pool_addresses{state="reserved"} 1');

  const d = await startPod(two, "d");
  expect(d.address).not.toBe(c.address);
  await reaches(a.netns, c.address);
  expect(readdirSync(two.stateDir)).toContainEqual(expect.stringContaining("leases.json.unusable-"));
});

test("a release waits for the last pod, and then leaves the host as it was found", async () => {
  const link = async () => (await cluster.api("GET", `${SETS}/${one.name}`)).status.links[0];
  await cluster.api("PATCH", `${SETS}/${one.name}`, { spec: { interfaces: [{ ...one.entry, state: "Releasing" }] } });
  await expect.poll(link, PROMPTLY).toMatchObject({ phase: "Configured", reason: "InUse" });
  expect(await viaNodePort(NODE_PORTS.local)).toEqual(page(a.address));

  await a.stop();
  await one.unschedule(a.pod);
  await expect.poll(link, PROMPTLY).toMatchObject({ phase: "Released" });
  await one.netns.nft("delete table ip proxy");
  expect(await networkOf(one)).toEqual(one.untouched);
  expect(one.hasCNIConfig()).toBe(false);
});

// Pod addresses from the real Neutron, with berth-ccm, a berth-node for each Node, berth-ipam and the real ptp plugin.
// The lab has no hypervisor, so the test plugs a veth for each pool's port, and lets through only the addresses that
// Neutron shows on it. Each test builds on those before it.
import pLimit from "p-limit";
import { beforeAll, expect, test, vi } from "vitest";
import { ready, startCCM } from "../support/ccm.ts";
import { installInterfaceAPI, POLICIES, POOLS } from "../support/interface-api.ts";
import { type LabScene, PATIENTLY, startLabScene } from "../support/lab-scene.ts";
import type { Netns } from "../support/netns.ts";
import { ask, startBackend } from "../support/netns-traffic.ts";
import { createSegment } from "../support/node-agent.ts";
import { admitOnly, createPodNode, type PodNode, type Sandbox } from "../support/pod-node.ts";
import type { Program } from "../support/process.ts";

const NODES = ["one", "two"];
/** With the first pod, a demand of 36: two batches more than the pool has. */
const BURST = Array.from({ length: 35 }, (_, index) => `burst-${index}`);

let lab: LabScene;
let segment: Netns;
let networkID: string;
/** The address of a port of the user's, on the pods' subnet. */
let neighbour: string;
const nodes: Record<string, PodNode> = {};
const agents: Record<string, Program> = {};
const segmentPorts: Record<string, string> = {};
const pods: Record<string, Sandbox> = {};

const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: PATIENTLY.timeoutMs, interval: 1000 });
const ports = () => lab.cloud.list("neutron", "ports", `network_id=${networkID}`);
const resizes = () => lab.cloud.writes().filter(({ method, status }) => method === "PUT" && status === 200);

/** Waits until the Node's pool has this size, and Neutron has the same addresses. Gives them. */
const agreed = (name: string, size: number): Promise<string[]> =>
  eventually(async () => {
    const { spec, status } = await lab.cluster.api("GET", `${POOLS}/${name}`);
    expect(spec).toEqual({ requestedIPCount: size, releasedIPs: [] });
    expect(status.ips).toHaveLength(size);
    const { port } = await lab.cloud.must("neutron", "GET", `/ports/${status.portID}`);
    const addresses = port.fixed_ips.map(({ ip_address }) => ip_address);
    expect(addresses.toSorted()).toEqual([status.hostIP, ...status.ips].sort());
    expect(port).toMatchObject({ device_id: lab.servers[name].id, tags: [`berth-host-ip=${status.hostIP}`] });
    await admitOnly(segment, segmentPorts[name], addresses);
    return status.ips;
  });

async function startPod(node: string, name: string) {
  pods[name] = await nodes[node].startSandbox(name);
  await startBackend(pods[name].netns, [80]);
  return pods[name].address;
}

const reaches = async (client: Netns, address: string) =>
  expect(await ask(client, address, 80)).toEqual([`${address} 80`]);

beforeAll(async () => {
  lab = await startLabScene(NODES);
  const { cloud, cluster, kube } = lab;
  [{ id: networkID }] = await Promise.all([
    cloud.create("neutron", "network", { name: "pods" }),
    installInterfaceAPI(cluster),
  ]);
  const subnet = { name: "pods-v4", network_id: networkID, ip_version: 4, cidr: "10.40.0.0/24", enable_dhcp: false };
  await cloud.create("neutron", "subnet", subnet);
  neighbour = (await cloud.create("neutron", "port", { network_id: networkID })).fixed_ips[0].ip_address;
  segment = await createSegment(`${neighbour}/24`);
  await Promise.all([
    startBackend(segment, [80]),
    startCCM({ cluster, cloud, outlivesTest: true }).then(ready),
    ...NODES.map(async (name) => {
      await kube.createNode(name, { ready: false });
      nodes[name] = await createPodNode(cluster, name);
      agents[name] = await nodes[name].startAgent();
    }),
  ]);
});

test("a policy gives each Node a pool of one batch, and the agent its CNI configuration", async () => {
  await lab.cluster.api("POST", POLICIES, {
    apiVersion: "berth-ccm.dev/v1alpha1",
    kind: "InterfacePolicy",
    metadata: { name: "pods" },
    spec: { nodeSelector: {}, interfaces: [{ name: "pods", subnet: { name: "pods-v4" }, podIPs: {} }] },
  });
  for (const name of NODES) {
    const mac = await eventually(async () => {
      const attached = (await ports()).filter(({ device_id }) => device_id === lab.servers[name].id);
      expect(attached).toHaveLength(1);
      return attached[0].mac_address;
    });
    segmentPorts[name] = (await nodes[name].plug(mac, segment)).port;
    await agreed(name, 16);
    await eventually(async () => expect(nodes[name].hasCNIConfig()).toBe(true));
  }
});

test("pods on two Nodes get Neutron's addresses, and reach each other and a host on the subnet", async () => {
  for (const name of NODES) {
    await nodes[name].schedule(name);
    expect(await agreed(name, 16)).toContain(await startPod(name, name));
  }
  const { one, two } = pods;
  await Promise.all([reaches(one.netns, two.address), reaches(two.netns, one.address)]);
  await Promise.all([reaches(one.netns, neighbour), reaches(segment, two.address)]);
});

test("the pool grows in one step for a burst of pods, and the new addresses work", async () => {
  const before = await agreed("one", 16);
  lab.cloud.clearCalls();
  // A loaded API server may take so long over them that they are no burst. The agent is paused, and sees them as one.
  process.kill(agents.one.pid, "SIGSTOP");
  await Promise.all(BURST.map(nodes.one.schedule)).finally(() => process.kill(agents.one.pid, "SIGCONT"));
  const after = await agreed("one", 48);
  expect(after).toEqual(expect.arrayContaining(before));
  expect(resizes()).toHaveLength(1);

  // The first batch has 15 addresses left, so at least one of these pods gets a new one.
  const leased = [pods.one, ...(await pLimit(4).map(BURST.slice(0, 16), (name) => nodes.one.startSandbox(name)))];
  for (const sandbox of leased) pods[sandbox.pod] = sandbox;
  expect(new Set(leased.map(({ address }) => address)).size).toBe(17);
  expect(after).toEqual(expect.arrayContaining(leased.map(({ address }) => address)));
  const [late] = leased.filter(({ address }) => !before.includes(address));
  await reaches(late.netns, pods.two.address);
  pods.late = late;
});

test("the pool shrinks after the burst, and keeps the addresses of the pods that stay", async () => {
  lab.cloud.clearCalls();
  const leaving = BURST.filter((name) => name !== pods.late.pod);
  await pLimit(4).map(leaving, (name) => pods[name]?.stop());
  await Promise.all(leaving.map(nodes.one.unschedule));
  // The pool keeps its size for a minute, and then follows demand down, a batch at a time or both at once.
  expect(await agreed("one", 16)).toEqual(expect.arrayContaining([pods.one.address, pods.late.address]));
  expect(resizes().length).toBeOneOf([1, 2]);
  await Promise.all([reaches(pods.late.netns, neighbour), reaches(pods.two.netns, pods.one.address)]);
});

test("a deleted policy gives every address back once the pods have gone", async () => {
  await lab.cluster.api("DELETE", `${POLICIES}/pods`);
  for (const { pod, stop } of [pods.one, pods.two, pods.late]) {
    await stop();
    await nodes.one.unschedule(pod);
  }
  await eventually(async () => {
    expect((await ports()).map(({ fixed_ips }) => fixed_ips[0].ip_address)).toEqual([neighbour]);
    for (const path of [POLICIES, POOLS]) expect((await lab.cluster.api("GET", path)).items).toEqual([]);
  });
  expect(NODES.filter((name) => nodes[name].hasCNIConfig())).toEqual([]);
});

import { expect, test } from "vitest";
import { metric, nodeBench } from "../support/nodes.ts";
import { UNINITIALIZED } from "../support/objects.ts";

const bench = nodeBench();
const NODE_IP = "alpha.kubernetes.io/provided-node-ip";
const OFTEN = ["--node-status-update-frequency=200ms"];

async function initialized(name: string) {
  await expect.poll(() => bench.k8s.initializedNode(name)).toBeDefined();
  return bench.k8s.getNode(name);
}
const addressesOf = async (name: string) =>
  (await bench.k8s.getNode(name)).status.addresses?.map(({ address }) => address);
const patches = (ccm) => metric(ccm, "rest_client_requests_total", 'method="PATCH"');

test("a new Node gets its providerID, labels and addresses, in two writes, before it loses its taint", async () => {
  const { cloud, cluster, k8s } = bench;
  const server = await cloud.createServer("worker", { zone: "az2", flavor: "m1.large", floatingIP: true });
  const ccm = await bench.start();
  const versions: { spec: { taints?: { key: string }[] } }[] = [];
  (await cluster.watch("/api/v1/nodes")).on("change", (object) => versions.push(object));
  const dedicated = { key: "dedicated", value: "db", effect: "NoSchedule" };
  const taints = [dedicated, { key: UNINITIALIZED, effect: "NoExecute" }];
  await k8s.createNode("worker", { labels: { own: "kept", "topology.kubernetes.io/zone": "old" }, spec: { taints } });

  const node = await initialized("worker");
  expect(node.spec.providerID).toBe(server.providerID);
  expect(node.spec.taints).toContainEqual(dedicated);
  expect(node.metadata.labels).toEqual({
    own: "kept",
    "node.kubernetes.io/instance-type": "m1.large",
    "beta.kubernetes.io/instance-type": "m1.large",
    "topology.kubernetes.io/zone": "az2",
    "failure-domain.beta.kubernetes.io/zone": "az2",
    "topology.kubernetes.io/region": "RegionOne",
    "failure-domain.beta.kubernetes.io/region": "RegionOne",
  });
  expect(node.status.addresses).toEqual([
    { type: "InternalIP", address: server.address },
    { type: "InternalIP", address: server.address6 },
    { type: "ExternalIP", address: server.floatingAddress },
  ]);
  await expect.poll(() => versions.at(-1)).toEqual(node);
  expect(versions.map(({ spec }) => spec.taints?.some(({ key }) => key === UNINITIALIZED))).toEqual([
    true,
    true,
    false,
  ]);
  expect(await bench.event("worker", "Synced")).toMatchObject({ source: { component: "cloud-node-controller" } });
  expect(await metric(ccm, "node_controller_cloud_provider_taint_removal_delay_seconds_count")).toBe(1);
  expect(await metric(ccm, "node_controller_initial_node_sync_delay_seconds_count")).toBe(1);
});

test("a taint that another controller adds while the cloud answers is kept", async () => {
  const { cloud, k8s } = bench;
  const { providerID } = await cloud.createServer("named-otherwise");
  await bench.start();
  const late = { key: "late", effect: "NoSchedule" };
  const taints = [{ key: UNINITIALIZED, effect: "NoSchedule" }, late];
  cloud.fault({ path: /^\/ports/, times: 1 }, { after: () => k8s.patchNode("worker", { spec: { taints } }) });
  await k8s.createNode("worker", { providerID });
  expect((await initialized("worker")).spec).toEqual({ providerID, taints: [late] });
});

test("a flavor whose name is no valid label gives its ID", async () => {
  const { cloud, k8s } = bench;
  const { id } = await cloud.createServer("worker");
  const flavor = (await cloud.must("nova", "GET", `/servers/${id}`)).server.flavor.id;
  cloud.fault({ path: /^\/flavors\// }, { status: 200, body: { flavor: { id: flavor, name: "Small HD 4GB" } } });
  await k8s.createNode("worker");
  await bench.start();
  expect((await initialized("worker")).metadata.labels["node.kubernetes.io/instance-type"]).toBe(flavor);
});

test("a Node that cannot be matched keeps its taint and is told why, once, until the cause is put right", async () => {
  const { cloud, k8s } = bench;
  const { address, address6 } = await cloud.createServer("wrong-ip");
  const twin = await cloud.createServer("twin");
  await cloud.createServer("twin");
  await k8s.createNode("wrong-ip", { annotations: { [NODE_IP]: "192.0.2.1" } });
  await k8s.createNode("twin");
  await k8s.createNode("nameless");
  await k8s.createNode("elsewhere", { providerID: "aws:///eu-west-1a/i-1" });
  await bench.start();

  const expected = [
    ["wrong-ip", "InvalidNodeIP", `192.0.2.1, which the server does not have (it has ${address}`],
    ["twin", "InstanceUnclear", twin.id],
    ["nameless", "InstanceNotFound", 'No server is named "nameless". Give the server'],
    ["elsewhere", "ForeignInstance", "berth-ccm.dev/unmanaged=true"],
  ];
  for (const [name, reason] of expected) await bench.event(name, reason);
  await bench.looks(4);
  for (const [name, reason, text] of expected) {
    const message = expect.stringContaining(text);
    expect(await k8s.eventsOf("Node", name)).toMatchObject([{ type: "Warning", reason, message, count: 1 }]);
    expect(await k8s.initializedNode(name)).toBeUndefined();
  }

  await k8s.patchNode("wrong-ip", { metadata: { annotations: { [NODE_IP]: address6 } } });
  await cloud.deleteServer(twin.id);
  await cloud.createServer("nameless");
  for (const name of ["wrong-ip", "twin", "nameless"]) await initialized(name);
  expect(await addressesOf("wrong-ip")).toEqual([address6]);
});

test("while the cloud is unreachable a new Node waits and says so, and then it is initialised", async () => {
  const { cloud, k8s } = bench;
  await cloud.createServer("worker");
  const mend = cloud.fault({ service: "nova", times: 4 }, "reset");
  await k8s.createNode("worker");
  await bench.start();
  await bench.event("worker", "InstanceLookupFailed");
  mend();
  await initialized("worker");
});

test("a port that is added later follows the first InternalIP, and an unchanged Node is not written", async () => {
  const { cloud, k8s } = bench;
  const server = await cloud.createServer("worker");
  await k8s.createNode("worker");
  const ccm = await bench.start({ args: OFTEN });
  await initialized("worker");

  // The new port is the older one, so that the cloud's own order would put it first.
  const [port] = await cloud.list("neutron", "ports", `device_id=${server.id}`);
  const fixed_ips = [{ ...port.fixed_ips[0], ip_address: "10.0.9.9" }];
  const added = { ...port, id: "added", created_at: "2001-01-01T00:00:00Z", fixed_ips };
  const listPorts = (...ports) => cloud.fault({ path: /^\/ports$/ }, { status: 200, body: { ports } });
  const reorder = listPorts(added, port);
  listPorts(port, added);
  const all = [server.address, server.address6, "10.0.9.9"];
  await expect.poll(() => addressesOf("worker")).toEqual(all);
  reorder();
  await bench.looks(5);
  expect(await addressesOf("worker")).toEqual(all);
  expect(await patches(ccm)).toBe(3);
});

test("an initialised Node gets fresh addresses and its stable labels, but no providerID or labels from the cloud", async () => {
  const { cloud, k8s } = bench;
  const server = await cloud.createServer("old");
  const labels = { "beta.kubernetes.io/instance-type": "7" };
  await k8s.createNode("old", { initialized: true, internalIP: "192.0.2.1", labels });
  await bench.start();
  await expect.poll(() => addressesOf("old")).toEqual([server.address, server.address6]);
  const { metadata, spec } = await k8s.getNode("old");
  expect(metadata.labels).toEqual({ ...labels, "node.kubernetes.io/instance-type": "7" });
  expect(spec.providerID).toBeUndefined();
});

test("an unmanaged Node costs no call, write or event, until its label is removed", async () => {
  const { cloud, k8s } = bench;
  const labels = { "berth-ccm.dev/unmanaged": "true" };
  await cloud.createServer("metal");
  await cloud.createServer("worker");
  const { metadata } = await k8s.createNode("metal", { labels });
  await k8s.createNode("worker");
  await bench.start();
  await bench.event("worker", "Synced");
  expect(cloud.calls.filter(({ query }) => query.includes("metal"))).toEqual([]);
  expect((await k8s.getNode("metal")).metadata.resourceVersion).toBe(metadata.resourceVersion);
  expect(await k8s.eventsOf("Node", "metal")).toEqual([]);
  await k8s.patchNode("metal", { metadata: { labels: { "berth-ccm.dev/unmanaged": null } } });
  await initialized("metal");
});

test("a hundred Nodes share their cloud calls, and neither a restart nor a status report writes anything", async () => {
  const { cloud, k8s } = bench;
  const names = Array.from({ length: 100 }, (_, index) => `worker-${index}`);
  await Promise.all(names.map((name) => cloud.createServer(name)));
  await Promise.all(names.map((name) => k8s.createNode(name)));
  const first = await bench.start();
  for (const name of names) await initialized(name);
  expect(cloud.calls.length).toBeLessThan(20);
  await first.stop();

  cloud.clearCalls();
  const second = await bench.start();
  const refreshed = () => metric(second, "workqueue_work_duration_seconds_count", 'name="node-refresh"');
  await expect.poll(refreshed).toBeGreaterThanOrEqual(100);
  expect(cloud.calls.length).toBeLessThan(20);

  cloud.clearCalls();
  await Promise.all(names.map((name) => k8s.setReady(name, true)));
  // Watch events come in order, so once this Node is refreshed, berth has seen every report.
  await k8s.createNode("last", { initialized: true, providerID: "elsewhere://last" });
  await expect.poll(refreshed).toBe(101);
  expect(cloud.calls).toEqual([]);
  expect(await patches(second)).toBe(0);
});

import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { agentToken, answerTo, installInterfaceAPI, POLICIES, POOLS } from "../support/interface-api.ts";
import { emptyCluster, interfaceRig, MINUTE } from "../support/interface-rig.ts";
import { repository } from "../support/paths.ts";
import { until } from "../support/process.ts";

const apiVersion = "berth-ccm.dev/v1alpha1";
const pods = { name: "pods", subnet: { name: "storage-v4" }, podIPs: {} };
const policy = (name: string, ...interfaces: object[]) => ({
  apiVersion,
  kind: "InterfacePolicy",
  metadata: { name },
  spec: { nodeSelector: {}, interfaces },
});

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
  await installInterfaceAPI(cluster);
});

describe("an entry with podIPs", () => {
  const tryOut = (...entries: object[]) => cluster.api("POST", `${POLICIES}?dryRun=All`, policy("tried", ...entries));

  test("gets its defaults", async () => {
    const [{ podIPs }] = (await tryOut(pods)).spec.interfaces;
    expect(podIPs).toEqual({ mode: "Dynamic", batchSize: 16, minFreePercent: 50, maxIPs: 250 });
  });

  test.each([
    [{ subnet: undefined, network: { name: "pods" } }, /\[0\].subnet.*podIPs needs a subnet/],
    [{ source: "Adopt" }, /\[0\].source.*must be Create/],
    [{ source: "AdoptOrCreate" }, /\[0\].source.*must be Create/],
    [{ count: 2 }, /\[0\].count.*needs count 1/],
    [{ device: { kind: "RDMA", resourceName: "example.com/rdma" } }, /\[0\].device.*cannot be a device/],
    [{ addressing: "None" }, /\[0\].addressing.*needs addressing Static/],
    [{ podIPs: { mode: "dynamic" } }, /mode.*supported values: "Dynamic", "Static"/],
    [{ podIPs: { batchSize: 0 } }, /batchSize.*greater than or equal to 1/],
    [{ podIPs: { minFreePercent: -1 } }, /minFreePercent.*greater than or equal to 0/],
    [{ podIPs: { minFreePercent: 101 } }, /minFreePercent.*less than or equal to 100/],
    [{ podIPs: { maxIPs: 0 } }, /maxIPs.*greater than or equal to 1/],
    [{ podIPs: { maxIPs: 1025 } }, /maxIPs.*less than or equal to 1024/],
  ])("is refused with %j", async (fields, why) => {
    const answer = await answerTo(tryOut({ ...pods, ...fields }));
    expect(answer).toMatch(/^422 /);
    expect(answer).toMatch(why);
  });

  test("is refused beside another in the same policy", async () => {
    expect(await answerTo(tryOut(pods, { ...pods, name: "more" }))).toMatch(/^422 .*only one entry may have podIPs/);
  });

  test("keeps its mode, and its size if that is Static", async () => {
    onTestFinished(() => emptyCluster(cluster));
    const plain = { ...pods, name: "plain", podIPs: undefined };
    await cluster.api("POST", POLICIES, policy("dynamic", pods, plain));
    await cluster.api("POST", POLICIES, policy("static", { ...pods, podIPs: { mode: "Static" } }));
    const change = (name: string, entry: object) =>
      answerTo(
        cluster.api("PATCH", `${POLICIES}/${name}?dryRun=All`, { spec: { interfaces: [{ ...pods, ...entry }] } }),
      );

    for (const entry of [{ podIPs: { mode: "Static" } }, { podIPs: undefined }, { name: "plain" }]) {
      expect(await change("dynamic", entry)).toMatch(/^422 .*podIPs.mode cannot be changed/);
    }
    expect(await change("dynamic", { podIPs: { batchSize: 4, minFreePercent: 0, maxIPs: 8 } })).toBe("accepted");
    const smaller = { podIPs: { mode: "Static", maxIPs: 8 } };
    expect(await change("static", smaller)).toMatch(/^422 .*maxIPs.*never resized/);
    expect(await change("static", { ...smaller, name: "renamed" })).toBe("accepted");
  });
});

describe("the interface controller", () => {
  async function served(podIPs = {}) {
    onTestFinished(() => emptyCluster(cluster));
    const rig = await interfaceRig(cluster);
    const [, leader] = await Promise.all([
      rig.machine("a"),
      rig.lead(),
      rig.apply({ ...pods, network: undefined, podIPs }),
    ]);
    await rig.stands("a", "Attached");
    await leader.quiet();
    const [port] = await rig.ports();
    return { rig, leader, port };
  }

  test("creates a Static pool's port whole, and keeps its addresses out of the set", async () => {
    const { rig, port } = await served({ mode: "Static", maxIPs: 20 });
    expect(port.fixed_ips).toHaveLength(21);
    expect(rig.cloud.writes().filter(({ method }) => method === "PUT")).toEqual([]);
    const podIPs = { mode: "Static", maxIPs: 20, subnetID: port.fixed_ips[0].subnet_id };
    expect(await rig.entries("a")).toMatchObject([{ addresses: [], podIPs }]);
  });

  test("keeps a pool for its pods, and only then gives the Node to the policy that was in Conflict", async () => {
    const { rig, leader, port } = await served();
    expect(port.fixed_ips).toHaveLength(1);
    await cluster.api("POST", POLICIES, policy("rival", pods));
    await rig.stands("a", "Conflict", "Attached");
    const conditions = async () => (await cluster.api("GET", `${POLICIES}/rival`)).status?.conditions;
    const conflict = { type: "Ready", reason: "Conflict", message: expect.stringContaining("storage/pods/0") };
    await expect.poll(conditions).toContainEqual(expect.objectContaining(conflict));

    await rig.withdraw();
    await rig.stands("a", "WaitingForRelease", "WaitingForAgent");
    await leader.resync();
    await rig.report("a", { phase: "Configured", reason: "InUse" });
    await rig.stands("a", "WaitingForRelease", "InUse");
    await leader.resync(60 * MINUTE);
    expect(await rig.standing("a")).toEqual(["WaitingForRelease", "InUse"]);
    expect(await rig.ports()).toMatchObject([{ id: port.id, device_id: port.device_id }]);

    await rig.report("a", { phase: "Released" });
    await rig.stands("a", "Attached");
    expect(await rig.ports()).toMatchObject([{ name: expect.stringContaining("rival/pods/0") }]);
  });

  test("warns once of a maxPods above maxIPs, and of a port that was deleted by hand", async () => {
    const { rig, leader, port } = await served({ maxIPs: 110 });
    const takes = (count: string) =>
      cluster.api("PATCH", "/api/v1/nodes/a/status", { status: { allocatable: { pods: count } } });
    await takes("110");
    await leader.resync();
    await takes("1k");
    await expect.poll(() => rig.warnings("a")).toEqual(["MaxPodsExceedsMaxIPs"]);

    await rig.cloud.must("neutron", "DELETE", `/ports/${port.id}`);
    await leader.resync();
    await expect.poll(() => rig.warnings("a")).toHaveLength(2);
    const events = (await rig.k8s.eventsOf("Node", "a")).filter(({ type }) => type === "Warning");
    expect(events.sort((a, b) => a.reason.localeCompare(b.reason))).toMatchObject([
      { count: 1, message: expect.stringMatching(/takes 1000 pods .* at most 110 addresses/) },
      { count: 1, reason: "PoolPortLost", message: expect.stringContaining(port.id) },
    ]);
    await expect.poll(rig.ports).toMatchObject([{ device_id: port.device_id }]);
  });

  test("serves a subnet with DHCP under a Warning, and no IPv6 subnet", async () => {
    onTestFinished(() => emptyCluster(cluster));
    const rig = await interfaceRig(cluster);
    const subnet = (fields: object) => rig.cloud.create("neutron", "subnet", { network_id: rig.network, ...fields });
    await subnet({ name: "dhcp", ip_version: 4, cidr: "10.21.0.0/24", enable_dhcp: true });
    await subnet({ name: "v6", ip_version: 6, cidr: "fd00:21::/64", enable_dhcp: false });
    await Promise.all([rig.machine("a"), rig.lead()]);
    const valid = async (name: string) => (await cluster.api("GET", `${POLICIES}/${name}`)).status?.conditions[0];
    for (const name of ["dhcp", "v6"]) await cluster.api("POST", POLICIES, policy(name, { ...pods, subnet: { name } }));

    await expect.poll(() => valid("v6")).toMatchObject({ type: "Valid", status: "False", reason: "SubnetNotIPv4" });
    await expect.poll(() => valid("dhcp")).toMatchObject({ type: "Valid", status: "True", reason: "DHCPEnabled" });
    await expect
      .poll(() => rig.k8s.eventsOf("InterfacePolicy", "dhcp"))
      .toContainEqual(expect.objectContaining({ type: "Warning", reason: "DHCPEnabled" }));
    await rig.stands("a", "Attached");
  });
});

describe("a Node's agent", () => {
  const own = `${POOLS}/one`;
  const request = { spec: { requestedIPCount: 16, releasedIPs: ["10.40.0.23"] } };
  const status = { portID: "port-1", hostIP: "10.40.0.9", ips: ["10.40.0.23"], assignedIPCount: 1 };
  const pool = (metadata: object) => ({ apiVersion, kind: "NodeNetworkConfig", metadata, spec: {} });
  let agent: Cluster["api"];

  beforeAll(async () => {
    const controller = cluster.apiAs(cluster.berthToken);
    for (const name of ["one", "two"]) {
      const { uid } = (await cluster.api("POST", "/api/v1/nodes", { metadata: { name } })).metadata;
      await controller("POST", POOLS, pool({ name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid }] }));
    }
    await controller("PATCH", `${own}/status`, { status });
    agent = cluster.apiAs(await agentToken(cluster, { kind: "Node", name: "one" }));
    // The API server loads an admission policy some time after it is stored.
    const probe = () => answerTo(agent("PATCH", `${POOLS}/two?dryRun=All`, request));
    await until("the admission policy to take effect", async () => (await probe()).includes("denied request"));
  });

  test("writes the spec of its own NodeNetworkConfig, and what it says of the status is dropped", async () => {
    const { uid, resourceVersion } = (await agent("GET", own)).metadata;
    await agent("PATCH", own, { metadata: { uid, resourceVersion }, ...request, status: { ips: ["10.40.0.1"] } });
    expect(await cluster.api("GET", own)).toMatchObject({ metadata: { generation: 2 }, ...request, status });
    expect(await cluster.kubectl("get", "nnc", "one")).toMatch(/REQUESTED +ASSIGNED.*\none +16 +1 /);
  });

  test("cannot write another Node's, nor any with a token that names no Node", async () => {
    expect(await answerTo(agent("PATCH", `${POOLS}/two`, request))).toMatch(
      /^403 .*the agent of Node one may not write the NodeNetworkConfig of two/,
    );
    const unbound = cluster.apiAs(await agentToken(cluster));
    expect(await answerTo(unbound("PATCH", own, request))).toMatch(/^403 .*token names no Node/);
    expect((await cluster.api("GET", `${POOLS}/two`)).spec).toEqual({ requestedIPCount: 0, releasedIPs: [] });
  });

  test.each([
    { finalizers: ["example.com/hold"] },
    { ownerReferences: null },
    { ownerReferences: [{ apiVersion: "v1", kind: "Node", name: "two", uid: "2" }] },
    { labels: { a: "b" } },
    { annotations: { a: "b" } },
  ])("cannot change the metadata to %j", async (metadata) => {
    expect(await answerTo(agent("PATCH", own, { metadata }))).toMatch(/^403 .*only the spec/);
  });

  test.each([
    [{ requestedIPCount: -1 }, /requestedIPCount.*greater than or equal to 0/],
    [{ releasedIPs: ["10.40.0.0/24"] }, /releasedIPs\[0\].*ipv4/],
    [{ releasedIPs: Array(4097).fill("10.40.0.23") }, /releasedIPs: Too many/],
  ])("cannot write a malformed spec (%#)", async (spec, why) => {
    expect(await answerTo(agent("PATCH", own, { spec }))).toMatch(why);
  });

  test("lists and watches pods, and changes none", async () => {
    expect(await answerTo(agent("GET", "/api/v1/pods?fieldSelector=spec.nodeName=one"))).toBe("accepted");
    const may = async (verb: string) => {
      const spec = { resourceAttributes: { verb, resource: "pods" } };
      return (await agent("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", { spec })).status.allowed;
    };
    expect(await Promise.all(["watch", "create", "patch", "delete"].map(may))).toEqual([true, false, false, false]);
  });

  test("cannot create or delete one or write its status, even under a role that is too wide", async () => {
    const attempts = async () => [
      await answerTo(agent("PATCH", `${own}/status`, { status: { ips: [] } })),
      await answerTo(agent("DELETE", own)),
      await answerTo(agent("POST", POOLS, pool({ name: "one" }))),
    ];
    const all = (refusal: RegExp) => Array(3).fill(expect.stringMatching(refusal));
    expect(await attempts()).toEqual(all(/^403 .*cannot \w+ resource/));
    await cluster.api("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
      metadata: { name: "too-wide" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "berth-ccm" },
      subjects: [{ kind: "ServiceAccount", namespace: "kube-system", name: "berth-node" }],
    });
    await expect
      .poll(attempts)
      .toEqual(all(/^403 .*may not create or delete a NodeNetworkConfig, or write its status/));
  });
});

test("the DaemonSet has the plugin's folders at the host's paths, and follows the host's network namespaces", () => {
  const { containers, volumes } = parse(readFileSync(repository("manifests/node/daemonset.yaml"), "utf8")).spec.template
    .spec;
  const mountOf = (path: string) =>
    containers[0].volumeMounts.find(({ name }) =>
      volumes.some((one) => one.name === name && one.hostPath.path === path),
    );
  for (const path of ["/opt/cni/bin", "/etc/cni/net.d", "/run/berth", "/var/lib/berth-node"]) {
    expect(mountOf(path)).toEqual({ name: expect.any(String), mountPath: path });
  }
  expect(mountOf("/var/run/netns")).toMatchObject({ mountPath: "/var/run/netns", mountPropagation: "HostToContainer" });
});

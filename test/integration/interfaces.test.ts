import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ready, startCCM } from "../support/ccm.ts";
import { interfacesOf } from "../support/cloud-interfaces.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, SETS } from "../support/interface-api.ts";
import { emptyCluster, interfaceRig, MINUTE } from "../support/interface-rig.ts";
import { metric } from "../support/nodes.ts";
import { gate } from "../support/time.ts";

const CREATE = { service: "neutron", method: "POST", path: /^\/ports$/ } as const;
const ATTACH = { service: "nova", method: "POST", path: /os-interface$/ } as const;
const RDMA = { device: { kind: "RDMA", resourceName: "example.com/rdma" } };

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});

test("berth-ccm is ready without the CRDs, serves them once they come, shows its plans, and may crash in one", async () => {
  const rig = await interfaceRig(cluster);
  const server = await rig.machine("a");
  const open = "--authorization-always-allow-paths=/healthz,/readyz,/metrics,/debug/plans";
  const args = ["--controllers=interfaces", "--cluster-id=ours", open];
  const ccm = await ready(await startCCM({ cluster, cloud: rig.cloud, args }));
  await expect.poll(() => ccm.output).toContain("manifests/crds is applied");

  rig.cloud.fault(ATTACH, "hang");
  rig.cloud.fault({ ...CREATE, skip: 2 }, { after: () => gate().promise });
  await installInterfaceAPI(cluster);
  await rig.apply({ count: 3 });
  const steps = () => Promise.all(["running", "ready", "blocked"].map((one) => metric(ccm, "berth_plan_steps", one)));
  await expect.poll(steps).toEqual([2, 1, 1]);
  const { plans, locks } = JSON.parse((await ccm.get("/debug/plans")).body);
  expect(plans.map(({ name }) => name)).toEqual(["interfaces of a"]);
  expect(locks.filter(({ key }) => key.startsWith("port/"))).toHaveLength(2);
  const attach = expect.stringMatching(/^interfaces of a: attach storage\/data\/\d$/);
  expect(locks).toContainEqual({ key: `server/${server.providerID}`, holder: attach, waiting: [attach] });

  await expect.poll(rig.ports).toHaveLength(3);
  await ccm.stop("SIGKILL");
  rig.cloud.clearFaults();
  expect(await rig.entries("a")).toEqual([]);
  await rig.lead();
  await rig.stands("a", "Attached", "Attached", "Attached");
  expect((await rig.ports()).map(({ device_id }) => device_id)).toEqual(Array(3).fill(server.id));
});

describe("the interface controller", () => {
  beforeAll(async () => {
    await installInterfaceAPI(cluster);
    await emptyCluster(cluster);
  });

  /** The Node `a` with the entry's port attached. */
  async function served(entry = {}) {
    const rig = await scene();
    const [server, leader] = await Promise.all([rig.machine("a"), rig.lead(), rig.apply(entry)]);
    await rig.stands("a", "Attached");
    await leader.quiet();
    const [port] = await rig.ports();
    rig.cloud.clearCalls();
    return { rig, cloud: rig.cloud, server, leader, port };
  }
  function scene(cidr?: string) {
    onTestFinished(() => emptyCluster(cluster));
    return interfaceRig(cluster, cidr);
  }

  test("attaches before the Node is Ready, and then heartbeats and reports cost nothing and a resync only lists", async () => {
    const { rig, cloud, leader, port } = await served({ mtu: 1400 });
    const addresses = [`${port.fixed_ips[0].ip_address}/24`];
    expect(await rig.entries("a")).toMatchObject([
      { slot: "storage/data/0", portID: port.id, mac: port.mac_address, addresses, gateway: "10.20.0.1", mtu: 1400 },
    ]);
    expect(await rig.ready("a")).toMatchObject({ status: "False", reason: "WaitingForAgent" });
    await rig.k8s.setReady("a", true);
    await rig.report("a", { phase: "Configured" });
    await expect.poll(async () => (await rig.policy()).status?.readyNodes).toBe(1);
    await expect.poll(() => rig.ready("a")).toMatchObject({ status: "True" });
    expect(cloud.calls).toEqual([]);

    const { metadata } = await rig.set("a");
    await leader.resync();
    await leader.stop();
    await (await rig.lead()).resync();
    const calls = cloud.calls.filter(({ service }) => service !== "keystone");
    expect(calls.filter(({ path }) => path === "/ports").length).toBeGreaterThan(0);
    expect(
      calls.filter(({ method, path, query }) => method !== "GET" || /\d/.test(path) || /device_id=\w/.test(query)),
    ).toEqual([]);
    expect((await rig.set("a")).metadata.resourceVersion).toBe(metadata.resourceVersion);
  });

  test("a lost reply to a create or an attach makes no second port", async () => {
    const rig = await scene();
    for (const call of [CREATE, ATTACH]) rig.cloud.fault({ ...call, times: 1 }, "lose-reply");
    await Promise.all([rig.machine("a"), rig.lead(), rig.apply({})]);
    await rig.stands("a", "Attached");
    expect(rig.cloud.writes().map(({ path }) => path.split("/").at(-1))).toEqual(["ports", "os-interface"]);
  });

  test("repairs a port that was detached, regrouped or deleted by hand, and leaves one that another server took", async () => {
    const { rig, cloud, server, leader, port } = await served();
    await rig.report("a", { phase: "Configured" });
    await cloud.detachPort(server.id, port.id);
    await cloud.must("neutron", "PUT", `/ports/${port.id}`, { port: { security_groups: [] } });
    await rig.report("a", { phase: "Missing" });
    await expect
      .poll(rig.ports)
      .toMatchObject([{ id: port.id, device_id: server.id, security_groups: port.security_groups }]);

    const other = await cloud.createServer("other");
    await leader.quiet();
    await cloud.detachPort(server.id, port.id);
    await cloud.attachPort(other.id, port.id);
    cloud.clearCalls();
    await leader.resync();
    await rig.stands("a", "PortInUse");
    expect(cloud.writes()).toEqual([]);

    await cloud.must("neutron", "DELETE", `/ports/${port.id}`);
    await leader.resync();
    await rig.stands("a", "Attached");
    expect(await rig.ports()).toMatchObject([{ id: (await rig.entries("a"))[0].portID, device_id: server.id }]);
  });

  test("an exhausted quota and a full subnet are named, harm no other slot, and no agent can hurry the retry", async () => {
    const rig = await scene("10.20.0.0/30");
    const { cloud } = rig;
    const [, leader] = await Promise.all([rig.machine("a"), rig.lead(), cloud.setQuota({ port: 0 })]);
    await rig.apply({});
    await rig.stands("a", "QuotaExceeded");
    await cloud.setQuota({ port: -1 });
    await leader.resync();
    await rig.stands("a", "Attached");
    const working = await rig.entries("a");

    await rig.apply({ count: 2 });
    await rig.stands("a", "Attached", "AddressesExhausted");
    expect(await rig.ready("a")).toMatchObject({ status: "False", reason: "AddressesExhausted" });
    await expect.poll(async () => (await rig.warnings("a")).sort()).toEqual(["AddressesExhausted", "QuotaExceeded"]);
    expect(await leader.metric("berth_interface_slots", { reason: "AddressesExhausted" })).toBe(1);
    // Each failure doubles the delay, which is then longer than the rest of the test may take.
    for (let failures = 0; failures < 7; failures++) await leader.resync();
    cloud.clearCalls();
    const passes = await leader.added("Interfaces");
    await rig.report("a", { phase: "Configured" });
    await expect.poll(() => leader.added("Interfaces")).toBeGreaterThan(passes);
    await leader.quiet();
    expect(cloud.writes()).toEqual([]);
    expect(await rig.entries("a")).toEqual(working);
  });

  test("a policy that turns invalid changes nothing, even under a new leader", async () => {
    const { rig, cloud, leader } = await served();
    const { metadata } = await rig.set("a");
    await rig.apply({ name: "other", network: { name: "unknown" } });
    await leader.stop();
    await (await rig.lead()).resync(30 * MINUTE);
    expect((await rig.set("a")).metadata.resourceVersion).toBe(metadata.resourceVersion);
    expect(cloud.writes()).toEqual([]);
  });

  test("a device goes only on its agent's word about that very port, and the policy goes last", async () => {
    const { rig, cloud, leader } = await served(RDMA);
    await rig.report("a", { phase: "Released", message: "forged" });
    await expect
      .poll(() => rig.ready("a"))
      .toMatchObject({ reason: "LinkReleased", message: expect.not.stringContaining("forged") });
    await rig.report("a", { phase: "Released", portID: "another" });
    await rig.withdraw();
    await rig.stands("a", "WaitingForAgent");
    await rig.report("a", { phase: "Configured", reason: "InUse" });
    await leader.resync(60 * MINUTE);
    await rig.stands("a", "InUse");
    expect(cloud.writes()).toEqual([]);
    expect(await rig.policy()).toBeDefined();

    await rig.report("a", { phase: "Released" });
    await expect.poll(rig.policy).toBeUndefined();
    expect([await rig.ports(), await rig.set("a")]).toEqual([[], undefined]);
  });

  test("a silent agent is passed over after two minutes, whoever leads by then, and Retain keeps the port", async () => {
    const { rig, leader, port } = await served({ deletionPolicy: "Retain" });
    await rig.unlabel("a");
    await rig.stands("a", "WaitingForAgent");
    await leader.stop();
    rig.skip(2 * MINUTE);
    await rig.lead();
    await expect.poll(() => rig.set("a")).toBeUndefined();
    expect(await rig.ports()).toMatchObject([{ id: port.id, device_id: "", description: "" }]);
  });

  test("adopts an attached port but never the primary one, and never changes it", async () => {
    const rig = await scene();
    const { cloud } = rig;
    const server = await rig.machine("a");
    const port = await cloud.create("neutron", "port", { network_id: cloud.ids.network, security_groups: [] });
    await cloud.attachPort(server.id, port.id);
    await Promise.all([rig.lead(), rig.apply({ network: { name: "nodes" }, source: "Adopt", count: 2 })]);
    await rig.stands("a", "Attached", "NoPortToAdopt");
    expect(await rig.entries("a")).toMatchObject([{ portID: port.id, origin: "Adopted" }]);
    await rig.withdraw();
    await rig.stands("a", "WaitingForAgent");
    await rig.report("a", { phase: "Released" });
    await expect.poll(rig.policy).toBeUndefined();
    expect(cloud.writes()).toEqual([]);
  });

  test("the ports of a server that is gone are deleted without an agent or a detach", async () => {
    const { rig, cloud, server, port } = await served(RDMA);
    await cloud.deleteServer(server.id);
    await rig.k8s.deleteNode("a");
    await expect.poll(() => rig.set("a")).toBeUndefined();
    expect(cloud.writes()).toMatchObject([{ method: "DELETE", path: `/ports/${port.id}` }]);
  });

  test("a deleted set and a Node that returns keep their ports, and one that stays away loses them", async () => {
    const { rig, cloud, server, leader } = await served(RDMA);
    const { spec, metadata } = await rig.set("a");
    await rig.k8s.deleteNode("a");
    await cluster.api("DELETE", `${SETS}/a`);
    await leader.resync(8 * MINUTE);
    const { uid } = (await rig.register("a", server)).metadata;
    await expect.poll(() => rig.set("a")).toMatchObject({ spec, metadata: { ownerReferences: [{ uid }] } });
    expect((await rig.set("a")).metadata.uid).not.toBe(metadata.uid);

    await rig.k8s.deleteNode("a");
    await leader.resync(8 * MINUTE);
    await leader.stop();
    const successor = await rig.lead();
    await successor.resync(8 * MINUTE);
    expect([(await rig.set("a")).spec, cloud.writes()]).toEqual([spec, []]);
    await successor.resync();
    await rig.stands("a", "WaitingForAgent");
    await successor.resync();
    await expect.poll(() => rig.set("a")).toBeUndefined();
    expect(await rig.ports()).toEqual([]);
  });

  test("a new server under the same name gets its port once the old server's is gone", async () => {
    const { rig, cloud, leader } = await served();
    await rig.k8s.deleteNode("a");
    const next = await rig.machine("a");
    await rig.stands("a", "WaitingForAgent");
    await leader.resync();
    await expect.poll(rig.ports).toMatchObject([{ device_id: next.id }]);
    expect(cloud.writes().map(({ method }) => method)).toEqual(["DELETE", "DELETE", "POST", "POST"]);
  });

  test("a clean-up that keeps failing keeps the finalizer, and is reported after 30 minutes", async () => {
    const { rig, cloud, leader } = await served();
    const mend = cloud.fault({ service: "neutron", method: "DELETE" }, { status: 500, body: {} });
    await rig.withdraw();
    await rig.stands("a", "WaitingForAgent");
    await leader.resync();
    await rig.stands("a", "CloudCallFailed");
    await leader.resync(25 * MINUTE);
    await rig.stands("a", "CleanupStuck");
    await expect.poll(() => rig.warnings("a")).toContain("CleanupStuck");
    mend();
    await leader.resync();
    await expect.poll(rig.policy).toBeUndefined();
  });

  test("ports that no set records are deleted: a Node's at once, and others' once old and surely unattached", async () => {
    const rig = await scene();
    const { cloud } = rig;
    const [ours, theirs] = [interfacesOf(cloud, { id: "ours" }), interfacesOf(cloud)];
    const [node, other] = [await rig.machine("a"), await cloud.createServer("no-node")];
    const fields = { networkID: rig.network };
    await ours.attached(node, fields);
    const orphan = await ours.create(other, fields);
    const kept = [(await ours.attached(other, fields)).id, (await theirs.create(other, fields)).id];
    const ids = async () => new Set((await rig.ports()).map(({ id }) => id));
    const leader = await rig.lead();
    await leader.resync();
    expect(await ids()).toEqual(new Set([orphan.id, ...kept]));

    const mend = cloud.fault({ service: "nova", path: /^\/servers(\/detail)?$/ }, { status: 500, body: {} });
    await leader.resync(10 * MINUTE);
    expect(await ids()).toContain(orphan.id);
    mend();
    await leader.resync();
    expect(await ids()).toEqual(new Set(kept));
    expect(await leader.metric("berth_interface_stranded_ports")).toBe(1);
  });

  test("releases nothing on a cache that the API server contradicts", async () => {
    const { rig, cloud, server, leader } = await served();
    const [reached, resume] = [gate(), gate()];
    const look = { service: "nova", path: new RegExp(server.id), times: 1 } as const;
    cloud.fault(look, { after: () => (reached.open(), resume.promise) });
    await rig.unlabel("a");
    await reached.promise;
    const { metadata } = await rig.set("a");
    await rig.k8s.patchNode("a", { metadata: { labels: { pool: "storage" } } });
    resume.open();
    await leader.quiet();
    expect((await rig.set("a")).metadata.generation).toBe(metadata.generation);
  });

  test("an unmanaged Node keeps what it has and gets nothing more", async () => {
    const { rig, cloud, leader } = await served();
    const passes = await leader.added("Interfaces");
    await rig.k8s.patchNode("a", { metadata: { labels: { "berth-ccm.dev/unmanaged": "true" } } });
    await expect.poll(() => leader.added("Interfaces")).toBeGreaterThan(passes);
    await rig.apply({ name: "other" });
    await expect.poll(async () => (await rig.policy()).status?.observedGeneration).toBe(2);
    await leader.resync(30 * MINUTE);
    expect([await rig.entries("a"), cloud.writes()]).toMatchObject([[{ state: "Present" }], []]);
  });

  test("under another cluster ID it changes nothing and names the flag", async () => {
    const { rig, cloud, leader } = await served();
    await leader.stop();
    await rig.unlabel("a");
    await (await rig.lead("restored")).resync(30 * MINUTE);
    expect(await rig.ready("a")).toMatchObject({ message: expect.stringContaining("--cluster-id=ours") });
    expect([await rig.entries("a"), cloud.writes()]).toMatchObject([[{ state: "Present" }], []]);
  });

  test("a server that takes a new name while its policy is invalid keeps its port", async () => {
    const { rig, cloud, server, leader, port } = await served();
    await rig.apply({ mtu: 9000 });
    await expect.poll(async () => (await rig.policy()).status?.observedGeneration).toBe(2);
    await rig.k8s.deleteNode("a");
    const passes = await leader.added("Interfaces");
    await rig.register("b", server);
    await expect.poll(() => leader.added("Interfaces")).toBeGreaterThan(passes);
    for (const minutes of [5, 15, 5]) await leader.resync(minutes * MINUTE);
    expect(await rig.entries("a")).toMatchObject([{ state: "Present" }]);
    await rig.apply({});
    await expect.poll(() => rig.entries("b")).toMatchObject([{ portID: port.id }]);
    expect(cloud.writes()).toEqual([]);
  });

  test("a deleted set that another finalizer keeps does not hold up the release", async () => {
    const { rig, leader } = await served();
    const finalizers = [...(await rig.set("a")).metadata.finalizers, "example.com/other"];
    await cluster.api("PATCH", `${SETS}/a`, { metadata: { finalizers } });
    await cluster.api("DELETE", `${SETS}/a`);
    await expect.poll(async () => (await rig.set("a")).metadata.finalizers).toEqual(["example.com/other"]);
    await rig.withdraw();
    await rig.stands("a", "WaitingForAgent");
    await leader.resync();
    await expect.poll(rig.ports).toEqual([]);
  });

  // Last, as it takes a CRD away.
  test("while the CRD of the sets is being deleted, a set stays until its ports are released", async () => {
    const rig = await interfaceRig(cluster);
    const [, leader] = await Promise.all([rig.machine("a"), rig.lead(), rig.apply({})]);
    await rig.stands("a", "Attached");
    await cluster.api(
      "DELETE",
      "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodeinterfacesets.berth-ccm.dev",
    );
    const reasons = async () => (await rig.k8s.eventsOf("NodeInterfaceSet", "a")).map(({ reason }) => reason);
    await expect.poll(reasons).toContain("SetStillNeeded");
    await rig.withdraw();
    await rig.stands("a", "WaitingForAgent");
    await leader.resync();
    await expect.poll(rig.ports).toEqual([]);
    await expect.poll(rig.policy).toBeUndefined();
  });
});

import { beforeAll, beforeEach, expect, it } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { lbaasAccount, lbaasTOML, startOnTOML } from "../support/lbaas-controller.ts";
import { DESCRIPTION, INBOUND_PORT, MANAGED, provisionAsLbaas, serveAsLbaas } from "../support/lbaas-resources.ts";

let cluster, account, scene, kube, cloud, agent;

beforeAll(async () => {
  cluster = await startCluster();
  account = await lbaasAccount(cluster);
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud, agent } = scene);
});

const start = (settings = {}, clusterID = scene.clusterID) =>
  startOnTOML(lbaasTOML(cloud, [agent], settings), { env: account.env, args: [`--cluster-id=${clusterID}`] });

const resources = async () => [...(await cloud.ports()), ...(await cloud.floatingIPs())];

it("adopts what live Services vouch for, leaves other tagged ports, and keeps all that going back needs", async () => {
  const [ours, someones] = [await provisionAsLbaas(cloud), await provisionAsLbaas(cloud)];
  await serveAsLbaas(cluster, "web", ours);
  await serveAsLbaas(cluster, "pinned", ours, { ports: [443], spec: { loadBalancerIP: "198.18.3.250" } });
  const ccm = await start();
  expect(await scene.served("web")).toBe(ours.ip);
  expect(await scene.told("pinned", "ServedWithWarnings")).toContain(`${ours.ip} is kept although spec.loadBalancerIP`);
  expect(await scene.serve("new")).not.toBe(someones.ip);

  await expect
    .poll(async () => (await resources()).filter(({ description }) => description !== DESCRIPTION))
    .toHaveLength(4);
  for (const { description, tags } of await resources()) {
    expect([description.startsWith(DESCRIPTION), tags]).toEqual([true, [MANAGED]]);
  }
  const { annotations, finalizers } = (await kube.getService("new")).metadata;
  expect([annotations[MANAGED], finalizers]).toEqual(["true", undefined]);
  expect((await cloud.ports()).map(({ id }) => id)).toContain(annotations[INBOUND_PORT]);
  expect(agent.history.every(({ services }) => services["default/web"] && services["default/pinned"])).toBe(true);
  expect((await ccm.get("/metrics")).body).toContain('ch_k8s_lbaas_controller_services_total{state="mapped"} 3');

  await scene.remove("web", "pinned", "new");
  await expect.poll(resources).toMatchObject([{ id: someones.id }, { floating_ip_address: someones.ip }]);
});

it("puts the old floating IP on a new port when the old port has vanished", async () => {
  const old = await provisionAsLbaas(cloud);
  await serveAsLbaas(cluster, "web", old);
  await cloud.must("neutron", "DELETE", `/ports/${old.id}`);
  await start();
  expect(await scene.served("web")).toBe(old.ip);
  const [{ id }] = await cloud.ports();
  expect(await cloud.floatingIPs()).toMatchObject([{ floating_ip_address: old.ip, port_id: id }]);
  expect((await kube.getService("web")).metadata.annotations[INBOUND_PORT]).toBe(id);
});

it("honours a preset port of its own, refuses any other, and is held up by none that is missing or unreadable", async () => {
  const server = await cloud.createServer("worker");
  const preset = (id) => ({ ports: [443], annotations: { [INBOUND_PORT]: id } });
  const unreadable = "11111111-1111-4111-8111-111111111111";
  cloud.fault({ path: new RegExp(unreadable) }, { status: 403 });
  await kube.createService("unreadable", preset(unreadable));
  const ccm = await start();
  await scene.told("unreadable", "SyncLoadBalancerFailed");
  await scene.serve("first");
  const second = await scene.serve("second");
  const own = (await kube.getService("second")).metadata.annotations[INBOUND_PORT];
  expect(await scene.serve("joiner", preset(own))).toBe(second);
  expect(await scene.serve("stale", preset("00000000-0000-4000-8000-000000000000"))).not.toBe(second);

  for (const [name, id] of [
    ["nodes", server.portID],
    ["unproven", (await provisionAsLbaas(cloud)).id],
  ]) {
    await kube.createService(name, preset(id));
    expect(await scene.told(name, "ForeignPort")).toContain(id);
    expect(scene.forwarded()).not.toContain(`default/${name}`);
  }
  expect((await ccm.get("/metrics")).body).toContain('berth_service_failures_total{reason="ForeignPort"}');
});

it("releases a Service that opts out, and keeps its opt-out", async () => {
  await start();
  await scene.serve("web");
  await kube.patchService("web", { metadata: { annotations: { [MANAGED]: "false" } } });
  await expect.poll(async () => (await kube.getService("web")).metadata.annotations).toEqual({ [MANAGED]: "false" });
  expect([await kube.addressOf("web"), await resources(), scene.forwarded()]).toEqual([undefined, [], []]);
});

it("frees at start the address of a Service that was deleted meanwhile, but never another cluster's", async () => {
  const first = await start();
  await scene.serve("web");
  await first.stop();
  await scene.remove("web");
  const left = await resources();

  await agent.restart();
  const neighbour = await start({}, "neighbour");
  await scene.serve("theirs", { ports: [443] });
  expect(await scene.held()).toEqual({ ports: 2, floatingIPs: 2 });
  await scene.remove("theirs");
  await expect.poll(resources).toEqual(left);
  await neighbour.stop();

  await start();
  await expect.poll(resources).toEqual([]);
});

it("takes over static addresses, and gives out only those that are idle", async () => {
  await serveAsLbaas(cluster, "web", { id: "192.0.2.1", ip: "192.0.2.1" });
  await start({ "port-manager": "static", static: { "ipv4-addresses": ["192.0.2.1", "192.0.2.2"] } });
  expect([await scene.served("web"), await scene.serve("new")]).toEqual(["192.0.2.1", "192.0.2.2"]);
  expect(cloud.calls).toEqual([]);
});

it("goes on serving a Service of another class that ch-k8s-lbaas served, until it opts out", async () => {
  const old = await provisionAsLbaas(cloud);
  await serveAsLbaas(cluster, "classy", old, { spec: { loadBalancerClass: "example.com/other" } });
  await start();
  expect([await scene.served("classy"), scene.forwarded()]).toEqual([old.ip, ["default/classy"]]);
  await kube.patchService("classy", { metadata: { annotations: { [MANAGED]: "false" } } });
  await expect.poll(resources).toEqual([]);
});

it("never deletes an old floating IP that a Service merely asked for", async () => {
  const { id, ip } = await provisionAsLbaas(cloud);
  await cloud.must("neutron", "DELETE", `/ports/${id}`);
  await scene.start();
  expect(await scene.serve("web", { spec: { loadBalancerIP: ip } })).toBe(ip);
  await scene.remove("web");
  expect(await resources()).toMatchObject([{ floating_ip_address: ip, port_id: null }]);
});

it("on berth's own file, keeps the address of an inherited Service that has moved and then lost its port", async () => {
  const old = await provisionAsLbaas(cloud);
  await serveAsLbaas(cluster, "web", old);
  await serveAsLbaas(cluster, "tls", old, { ports: [443] });
  const first = await scene.start();
  await scene.served("tls");
  await kube.patchService("tls", { metadata: { annotations: { "berth-ccm.dev/address-group": "none" } } });
  await expect.poll(() => kube.addressOf("tls")).not.toBe(old.ip);
  await first.stop();
  const moved = (await cloud.floatingIPs()).find(({ port_id }) => port_id !== old.id);
  await cloud.must("neutron", "DELETE", `/ports/${moved.port_id}`);

  await scene.start();
  await expect
    .poll(cloud.floatingIPs)
    .toContainEqual(expect.objectContaining({ id: moved.id, port_id: expect.any(String) }));
  expect(await kube.addressOf("tls")).toBe(moved.floating_ip_address);
});

it("serves the rest while the port that one Service names cannot be looked up", async () => {
  const id = "00000000-0000-4000-8000-000000000000";
  const heal = cloud.fault({ method: "GET", path: new RegExp(`^/ports/${id}`) }, { status: 403 });
  await kube.createService("unlucky", { ports: [443], annotations: { [INBOUND_PORT]: id } });
  await start();
  await scene.told("unlucky", "SyncLoadBalancerFailed");
  const web = await scene.serve("web");
  expect(scene.forwarded()).toEqual(["default/web"]);
  heal();
  expect(await scene.served("unlucky")).toBe(web);
});

it("counts an exhausted quota, and frees the port of the Service that gave up waiting", async () => {
  await cloud.setQuota({ floatingip: 0 });
  const ccm = await start();
  await kube.createService("web");
  await scene.told("web", "QuotaExceeded");
  expect((await ccm.get("/metrics")).body).toMatch(/^berth_service_failures_total\{reason="QuotaExceeded"\} [1-9]/m);
  await scene.remove("web");
  await expect.poll(resources).toEqual([]);
});

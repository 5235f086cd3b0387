import { beforeAll, beforeEach, expect, it } from "vitest";
import { PLACEMENT } from "../../pkg/loadbalancer/record.ts";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";

const GROUP = "berth-ccm.dev/address-group";
const NOTHING = { ports: 0, floatingIPs: 0 };

let cluster, scene, kube, cloud, agent;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.api("POST", "/api/v1/namespaces", { metadata: { name: "other" } });
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud, agent } = scene);
});

it("shares addresses within a namespace at no cloud call, and leaves nothing behind", async () => {
  await scene.start();
  const web = await scene.serve("web");
  cloud.clearCalls();
  expect(await scene.serve("tls", { ports: [443] })).toBe(web);
  expect(await scene.serve("dns", { ports: [{ port: 80, protocol: "UDP" }] })).toBe(web);
  expect(cloud.calls).toEqual([]);

  const own = [
    await scene.serve("second"),
    await scene.serve("far", { namespace: "other", ports: [81] }),
    await scene.serve("alone", { ports: [82], annotations: { [GROUP]: "none" } }),
  ];
  expect(new Set([web, ...own]).size).toBe(4);
  const { fixed_ip_address } = (await cloud.floatingIPs()).find((one) => one.floating_ip_address === web);
  const { nodePort } = (await kube.getService("web")).spec.ports[0];
  expect(agent.table().nodes).toEqual(["10.0.200.1"]);
  expect(agent.table().services["default/web"]).toMatchObject([
    { address: fixed_ip_address, protocol: "TCP", port: 80, backends: { kind: "nodes", port: nodePort } },
  ]);

  await kube.deleteService("web");
  await scene.gone("web");
  expect(await scene.held()).toEqual({ ports: 4, floatingIPs: 4 });
  const rest = ["tls", "dns", "second", "other/far", "alone"];
  await Promise.all(rest.map(kube.deleteService));
  await Promise.all(rest.map(scene.gone));
  expect(await scene.held()).toEqual(NOTHING);
  expect(scene.forwarded()).toEqual([]);
});

it("puts a burst of Services on one address that is made and paired once", async () => {
  const { id: portID } = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
  const names = Array.from({ length: 20 }, (_, index) => `s${index}`);
  await Promise.all(names.map((name, index) => kube.createService(name, { ports: [1000 + index] })));
  cloud.clearCalls();
  await scene.start({ agents: [{ url: agent.url, portID }] });
  expect(new Set(await Promise.all(names.map(scene.served))).size).toBe(1);
  const written = cloud.writes().map(({ path }) => path);
  expect(written.sort()).toEqual(["/floatingips", "/ports", `/ports/${portID}`]);
  // With the login and the start's own reads, that is fewer than one for two Services.
  expect(cloud.calls.length).toBeLessThan(names.length / 2);
});

it("serves a new Service with three writes to it, and records its address before showing it", async () => {
  await scene.start();
  await scene.serve("web");
  const versions = [];
  (await cluster.watch("/api/v1/namespaces/default/services")).on("change", (service) => {
    if (service.metadata.name === "tls") versions.push(service);
  });
  await scene.serve("tls", { ports: [443] });
  await expect.poll(() => versions.at(-1)?.status.loadBalancer.ingress).toBeDefined();
  expect(versions.map(({ metadata }) => PLACEMENT in (metadata.annotations ?? {}))).toEqual([false, false, true, true]);
});

it("moves the Service whose edit causes a conflict, and forwards its old address until the new one shows", async () => {
  await scene.start();
  const web = await scene.serve("web");
  await scene.serve("tls", { ports: [443] });
  const before = agent.history.length;
  const ports = [...(await kube.getService("tls")).spec.ports, { name: "http", port: 80 }];
  await kube.patchService("tls", { spec: { ports } });

  await expect.poll(() => kube.addressOf("tls")).not.toBe(web);
  await expect.poll(() => agent.table().services["default/tls"]).toHaveLength(2);
  expect(await kube.addressOf("web")).toBe(web);
  const tables = agent.history.slice(before).map(({ services }) => services["default/tls"]);
  expect(tables.every((frontends) => frontends.some(({ port }) => port === 443))).toBe(true);
  expect(tables.some((frontends) => frontends.length === 3)).toBe(true);
});

it("frees the address and removes its traces when the type changes, and leaves other classes alone", async () => {
  await kube.createService("theirs", { spec: { loadBalancerClass: "example.com/lb" } });
  const { metadata } = await kube.getService("theirs");
  await scene.start();
  await scene.serve("web", { annotations: { note: "mine" } });
  await kube.patchService("web", { spec: { type: "NodePort" } });

  await expect.poll(async () => (await kube.getService("web")).metadata.annotations).toEqual({ note: "mine" });
  const web = await kube.getService("web");
  expect([web.metadata.finalizers, web.status]).toEqual([undefined, { loadBalancer: {} }]);
  expect([await scene.held(), scene.forwarded()]).toEqual([NOTHING, []]);
  expect((await kube.getService("theirs")).metadata).toEqual(metadata);
});

it("releases a Service that is replaced by one of another type, record and finalizer included", async () => {
  await scene.start();
  await scene.serve("web");
  await kube.patchService("web", { metadata: { annotations: null, finalizers: null }, spec: { type: "NodePort" } });
  await expect.poll(scene.held).toEqual(NOTHING);
  expect(scene.forwarded()).toEqual([]);
});

it("follows Nodes without a cloud call, and with one delta that names no Service", async () => {
  await scene.start();
  await Promise.all(["web", "second", "third"].map((name) => scene.serve(name)));
  const before = agent.history.length;
  const { services } = agent.table();
  cloud.clearCalls();
  await kube.createNode("n2", { initialized: true, internalIP: "10.0.200.2" });
  await expect.poll(() => agent.table().nodes).toEqual(["10.0.200.1", "10.0.200.2"]);
  await kube.setReady("n1", false);
  await expect.poll(() => agent.table().nodes).toEqual(["10.0.200.2"]);
  expect(agent.history).toHaveLength(before + 2);
  // The recorder keeps the very lists that no update named.
  for (const [key, frontends] of Object.entries(services)) expect(agent.table().services[key]).toBe(frontends);
  await Promise.all(["n1", "n2"].map(kube.deleteNode));
  await expect.poll(() => agent.table().nodes).toEqual([]);
  await expect.poll(() => scene.condition("web")).toMatchObject({ message: expect.stringContaining("no Node") });
  expect(cloud.calls).toEqual([]);
});

it("shows an address only once a gateway has accepted it, and says why not", async () => {
  agent.refuse(true);
  await scene.start();
  await kube.createService("web");
  await expect.poll(() => scene.condition("web")).toMatchObject({ status: "False", reason: "GatewayUnavailable" });
  expect(await kube.addressOf("web")).toBeUndefined();
  expect((await kube.getService("web")).metadata.annotations).toHaveProperty([PLACEMENT]);
  agent.refuse(false);
  expect(await scene.served("web")).toBeDefined();
});

it("reports an exhausted quota on that Service alone, and serves it once there is room", async () => {
  await cloud.setQuota({ floatingip: 1 });
  await scene.start();
  const web = await scene.serve("web");
  await kube.createService("second");
  await expect.poll(() => scene.condition("second")).toMatchObject({ status: "False", reason: "QuotaExceeded" });
  await expect
    .poll(() => kube.eventsOf("Service", "second"))
    .toContainEqual(expect.objectContaining({ type: "Warning", reason: "QuotaExceeded" }));
  expect(await scene.serve("tls", { ports: [443] })).toBe(web);
  await cloud.setQuota({ floatingip: 2 });
  await scene.served("second");
  expect(await scene.held()).toEqual({ ports: 2, floatingIPs: 2 });
});

it("finishes a deletion while the gateway is down, after the release timeout", async () => {
  await scene.start({ releaseTimeout: "1s" });
  await scene.serve("web");
  await agent.stop();
  await kube.deleteService("web");
  await scene.gone("web");
  expect(await scene.held()).toEqual(NOTHING);
});

it("releases a Service whose finalizer was forced off", async () => {
  await scene.start();
  await scene.serve("web");
  const resume = agent.hold();
  await kube.deleteService("web");
  await kube.patchService("web", { metadata: { finalizers: null } });
  resume();
  await expect.poll(scene.held).toEqual(NOTHING);
  expect(scene.forwarded()).toEqual([]);
});

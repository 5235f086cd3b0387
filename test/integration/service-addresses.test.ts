import { beforeAll, beforeEach, expect, it } from "vitest";
import { startCCM } from "../support/ccm.ts";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";

const INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const NETWORK = "loadbalancer.openstack.org/floating-network-id";
const KEEP = "loadbalancer.openstack.org/keep-floatingip";
const GROUP = "berth-ccm.dev/address-group";
const NOTHING = { ports: 0, floatingIPs: 0 };
const DUAL = { ipFamilyPolicy: "RequireDualStack" };

let cluster, scene, kube, cloud, agent;

beforeAll(async () => {
  cluster = await startCluster();
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud, agent } = scene);
});

const annotate = (key, annotations) => kube.patchService(key, { metadata: { annotations } });
const ingress = async (key) => (await kube.getService(key)).status.loadBalancer.ingress.map(({ ip }) => ip);
const allocate = () => cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork });

it("spends two calls on each new address of a burst, and none on the Services that share one", async () => {
  await scene.start();
  await expect.poll(() => agent.table()).toBeDefined();
  cloud.clearCalls();
  // The first ones are still being answered when the rest come.
  cloud.latencyMs = 100;
  const ports = [80, 80, 80, 80, ...Array.from({ length: 12 }, (_, index) => 1000 + index)];
  const addresses = await Promise.all(ports.map((port, index) => scene.serve(`burst-${index}`, { ports: [port] })));
  expect(new Set(addresses).size).toBe(4);
  expect(cloud.calls.map(({ method, path }) => `${method} ${path}`).sort()).toEqual([
    `GET /subnets/${cloud.ids.subnet}`,
    ...Array(4).fill("POST /floatingips"),
    ...Array(4).fill("POST /ports"),
  ]);
});

it("gives a dual-stack Service an address of each family, in its order, and keeps both whatever the next start is told", async () => {
  const first = await scene.start();
  const v4 = await scene.serve("dual", { spec: DUAL });
  expect(await scene.told("dual", "ServedWithWarnings")).toContain("no IPv6 addresses");
  await kube.createService("six", { ports: [443], spec: { ipFamilies: ["IPv6"] } });
  await scene.told("six", "UnsupportedIPFamily");
  await first.stop();

  const second = await scene.start({ ipv6SubnetID: cloud.ids.subnet6 });
  const v6 = await scene.served("six");
  expect(v6).toMatch(/^fd00:10:/);
  await expect.poll(() => ingress("dual")).toEqual([v4, v6]);
  await second.stop("SIGKILL");
  cloud.clearCalls();

  const narrowed = await scene.start();
  await scene.serve("fourth", { ports: [82] });
  await narrowed.stop();
  expect(await ingress("dual")).toEqual([v4, v6]);

  await scene.start({ ipv6SubnetID: cloud.ids.subnet6 });
  await scene.serve("third", { ports: [81], spec: { ...DUAL, ipFamilies: ["IPv6", "IPv4"] } });
  expect([await ingress("third"), cloud.writes()]).toEqual([[v6, v4], []]);
  await scene.remove("dual", "six", "third", "fourth");
  expect(await scene.held()).toEqual(NOTHING);
});

it("keeps an internal Service off public addresses, through a slip in the annotation and a toggle", async () => {
  await scene.start();
  const web = await scene.serve("web");
  const inner = await scene.serve("inner", { ports: [443], annotations: { [INTERNAL]: "true" } });
  expect(inner).toMatch(/^10\./);

  await annotate("inner", { [INTERNAL]: "False" });
  expect(await scene.told("inner", "InvalidAnnotation")).toContain('"False"');
  expect([await kube.addressOf("inner"), scene.forwarded()]).toEqual([inner, ["default/inner", "default/web"]]);

  await annotate("inner", { [INTERNAL]: "false" });
  await expect.poll(() => kube.addressOf("inner")).toBe(web);
  await expect.poll(scene.held).toEqual({ ports: 1, floatingIPs: 1 });
});

it("takes a floating IP from the annotated network, or says that there is no such network", async () => {
  await scene.start({ floatingIPs: true, floatingNetworkID: "00000000-0000-4000-8000-000000000000" });
  await kube.createService("lost");
  await scene.told("lost", "NoFloatingNetwork");
  await scene.serve("web", { ports: [443], annotations: { [NETWORK]: cloud.ids.publicNetwork } });
  expect(await cloud.floatingIPs()).toMatchObject([{ floating_network_id: cloud.ids.publicNetwork }]);
});

it("moves to the user's floating IP on request, lends it to nobody else, and leaves it allocated", async () => {
  const { id, floating_ip_address: mine } = await allocate();
  await scene.start();
  const given = await scene.serve("web");
  await kube.patchService("web", { spec: { loadBalancerIP: given } });
  await kube.patchService("web", { spec: { loadBalancerIP: "198.18.3.250" } });
  expect(await scene.told("web", "AddressUnavailable")).toContain("198.18.3.250 is no free floating IP");
  expect([await kube.addressOf("web"), await scene.held()]).toEqual([given, { ports: 1, floatingIPs: 2 }]);

  await kube.patchService("web", { spec: { loadBalancerIP: mine } });
  await expect.poll(() => kube.addressOf("web")).toBe(mine);
  await expect.poll(scene.held).toEqual({ ports: 1, floatingIPs: 1 });
  expect(await scene.serve("tls", { ports: [443], spec: { loadBalancerIP: mine } })).toBe(mine);
  expect(await scene.serve("bystander", { ports: [81] })).not.toBe(mine);
  await kube.createService("rival", { spec: { loadBalancerIP: mine } });
  expect(await scene.told("rival", "AddressUnavailable")).toContain("is in use");

  await scene.remove("rival", "web", "tls", "bystander");
  expect(await cloud.floatingIPs()).toMatchObject([{ id, description: "", port_id: null }]);
});

it("gives an internal Service the fixed address that it asks for, if that is free", async () => {
  await scene.start();
  const options = (loadBalancerIP) => ({ annotations: { [INTERNAL]: "true" }, spec: { loadBalancerIP } });
  expect(await scene.serve("inner", options("10.0.9.9"))).toBe("10.0.9.9");
  await kube.createService("outside", options("192.0.2.1"));
  expect(await scene.told("outside", "AddressUnavailable")).toContain("10.0.0.0/16");
});

it("never deletes a kept floating IP, even after a later Service has used it, until its keeper relents", async () => {
  await scene.start({ resyncInterval: "1s" });
  const kept = await scene.serve("web", { annotations: { [KEEP]: "true" } });
  await scene.remove("web");
  expect(await scene.serve("later", { spec: { loadBalancerIP: kept } })).toBe(kept);
  await scene.remove("later");

  await scene.serve("fickle", { annotations: { [KEEP]: "true" } });
  await annotate("fickle", { [KEEP]: null });
  await expect.poll(async () => JSON.stringify(await cloud.floatingIPs())).toContain("v1 gateway");
  await scene.remove("fickle");
  expect(await cloud.floatingIPs()).toMatchObject([{ floating_ip_address: kept, port_id: null }]);
});

it("gathers an address group on one address, apart from the rest", async () => {
  await scene.start();
  const front = await scene.serve("web", { annotations: { [GROUP]: "front" } });
  expect(await scene.serve("tls", { ports: [443] })).not.toBe(front);
  await annotate("tls", { [GROUP]: "front" });
  await expect.poll(() => kube.addressOf("tls")).toBe(front);
  await expect.poll(scene.held).toEqual({ ports: 1, floatingIPs: 1 });
});

it("edits the gateways' address pairs around other people's, and reports the limit on the Service", async () => {
  const theirs = Array.from({ length: 8 }, (_, index) => `192.0.2.${index}`);
  const allowed_address_pairs = theirs.map((ip_address) => ({ ip_address }));
  const { id } = await cloud.create("neutron", "port", { network_id: cloud.ids.network, allowed_address_pairs });
  const pairs = async () =>
    (await cloud.must("neutron", "GET", `/ports/${id}`)).port.allowed_address_pairs
      .map((pair) => pair.ip_address)
      .sort();
  const settings = {
    agents: [{ url: agent.url, portID: id }],
    additionalAddressPairs: ["203.0.113.0/24"],
    floatingIPs: false,
  };

  const first = await scene.start(settings);
  const web = await scene.serve("web");
  expect(await pairs()).toEqual([web, ...theirs, "203.0.113.0/24"]);
  await first.stop();
  cloud.clearCalls();
  await scene.start(settings);
  await scene.serve("tls", { ports: [443] });
  expect(cloud.writes()).toEqual([]);

  const second = await scene.serve("second");
  expect(await scene.told("second", "ServedWithWarnings")).toContain(`no room for ${second}`);
  await scene.remove("web", "tls");
  await scene.told("second", "Served");
  expect(await pairs()).toEqual([second, ...theirs, "203.0.113.0/24"]);
});

it("keeps a port until its pair is withdrawn, so that a successor can finish", async () => {
  const { id } = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
  const settings = { agents: [{ url: agent.url, portID: id }] };
  const first = await scene.start(settings);
  await scene.serve("web");
  const heal = cloud.fault({ method: "PUT", path: new RegExp(id) }, { status: 500 });
  await kube.deleteService("web");
  await expect.poll(() => cloud.calls.filter(({ status }) => status === 500).length).toBeGreaterThan(1);
  await first.stop("SIGKILL");
  heal();
  await scene.start(settings);
  await scene.gone("web");
  expect(await cloud.ports()).toMatchObject([{ id, allowed_address_pairs: [] }]);
});

it("keeps the pair of an address that has passed from a vanished port to another", async () => {
  const { id } = await cloud.create("neutron", "port", { network_id: cloud.ids.network });
  await scene.start({ agents: [{ url: agent.url, portID: id }] });
  await scene.serve("web");
  const [{ port_id, fixed_ip_address: loadBalancerIP }] = await cloud.floatingIPs();
  await cloud.must("neutron", "DELETE", `/ports/${port_id}`);
  await scene.serve("heir", { ports: [443], annotations: { [INTERNAL]: "true" }, spec: { loadBalancerIP } });
  await scene.remove("web");
  const { port } = await cloud.must("neutron", "GET", `/ports/${id}`);
  expect(port.allowed_address_pairs).toMatchObject([{ ip_address: loadBalancerIP }]);
});

it("puts no further internal Service on an address that someone has made public, and warns the first", async () => {
  await scene.start({ resyncInterval: "1s" });
  const annotations = { [INTERNAL]: "true" };
  await scene.serve("inner", { annotations });
  const [{ id: port_id }] = await cloud.ports();
  await cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork, port_id });
  expect(await scene.told("inner", "ServedWithWarnings")).toContain(INTERNAL);
  expect(await scene.serve("next", { ports: [443], annotations })).toMatch(/^10\./);
});

it("serves from a static list without a cloud, remembers it across a restart, and reuses what is freed", async () => {
  const staticAddresses = ["192.0.2.1-192.0.2.2", "fd00:99::/64"];
  const gateway = { secretFile: agent.secretFile, agents: [{ url: agent.url }], staticAddresses };
  const start = () => startCCM({ cluster, config: { gateway }, args: ["--cloud-provider=static"] });
  const first = await start();
  expect(await scene.serve("chosen", { spec: { loadBalancerIP: "192.0.2.2" } })).toBe("192.0.2.2");
  await scene.serve("web", { spec: DUAL });
  expect(await ingress("web")).toEqual(["192.0.2.1", "fd00:99::1"]);
  await first.stop("SIGKILL");

  await start();
  await kube.createService("late");
  await scene.told("late", "AddressesExhausted");
  await scene.remove("chosen");
  expect(await scene.served("late")).toBe("192.0.2.2");
  expect(await ingress("web")).toEqual(["192.0.2.1", "fd00:99::1"]);
});

it("shows the first addresses of a burst while the cloud is still making the rest", async () => {
  let open;
  const gate = new Promise((resolve) => (open = resolve));
  cloud.fault({ method: "POST", path: /^\/ports$/, skip: 5 }, { before: () => gate });
  const names = Array.from({ length: 40 }, (_, index) => `s${index}`);
  await Promise.all(names.map((name) => kube.createService(name)));
  await scene.start();
  const addresses = async () => new Set((await Promise.all(names.map(kube.addressOf))).filter(Boolean)).size;
  await expect.poll(addresses, { interval: 500 }).toBe(5);
  open();
  await expect.poll(addresses, { interval: 500 }).toBe(40);
  expect(cloud.writes()).toHaveLength(80);
});

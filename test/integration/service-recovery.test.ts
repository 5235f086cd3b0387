import { beforeAll, beforeEach, expect, it } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { tempFile } from "../support/process.ts";

const ONE = { ports: 1, floatingIPs: 1 };
const OFTEN = { resyncInterval: "1s" };

let cluster, scene, kube, cloud, agent;

beforeAll(async () => {
  cluster = await startCluster();
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud, agent } = scene);
});

const versions = (keys) => Promise.all(keys.map(async (key) => (await kube.getService(key)).metadata.resourceVersion));
const attachedAddresses = async () =>
  (await cloud.floatingIPs()).filter(({ port_id }) => port_id).map((one) => one.floating_ip_address);

it("restarts with two cloud reads for any number of addresses, no write and no partial table", async () => {
  const names = Array.from({ length: 16 }, (_, index) => `s${index}`);
  const first = await scene.start();
  const addresses = await Promise.all(names.map((name) => scene.serve(name)));
  await first.stop("SIGKILL");
  const before = await versions(names);
  await agent.restart();
  const pushed = agent.history.length;
  cloud.clearCalls();

  await scene.start();
  expect(await scene.serve("tls", { ports: [443] })).toBeOneOf(addresses);
  for (const { services } of agent.history.slice(pushed)) {
    expect(Object.keys(services)).toEqual(expect.arrayContaining(names.map((name) => `default/${name}`)));
  }
  expect(cloud.calls.map(({ method, path }) => `${method} ${path}`).sort()).toEqual([
    "GET /floatingips",
    "GET /ports",
    "POST /auth/tokens",
  ]);
  expect(await versions(names)).toEqual(before);
});

it("pushes and deletes nothing while a list fails, then catches up with what changed while it was down", async () => {
  const first = await scene.start();
  const web = await scene.serve("web");
  await scene.serve("edited", { ports: [443] });
  await scene.serve("doomed");
  await first.stop("SIGKILL");
  await kube.patchService("edited", { spec: { ports: [{ port: 80 }] } });
  await kube.patchService("doomed", { metadata: { finalizers: null } });
  await kube.deleteService("doomed");
  const pushed = agent.history.length;
  cloud.clearCalls();

  const heal = cloud.fault({ service: "neutron", path: /^\/floatingips/ }, { status: 500 });
  const second = await scene.start();
  await expect.poll(() => second.output.match(/Cannot read the addresses in use/g)?.length).toBeGreaterThan(1);
  expect([cloud.writes(), agent.history.length]).toEqual([[], pushed]);

  heal();
  await expect.poll(() => kube.addressOf("edited"), { timeout: 90_000 }).not.toBe(web);
  await expect.poll(scene.held).toEqual({ ports: 2, floatingIPs: 2 });
  expect(await attachedAddresses()).toEqual(expect.arrayContaining([web, await kube.addressOf("edited")]));
  expect(scene.forwarded()).toEqual(["default/edited", "default/web"]);
});

it("makes nothing twice when the reply to each create is lost", async () => {
  for (const path of [/^\/ports$/, /^\/floatingips$/]) cloud.fault({ method: "POST", path, times: 1 }, "lose-reply");
  await scene.start();
  await scene.serve("web");
  expect(await scene.held()).toEqual(ONE);
  expect(cloud.writes().map(({ path }) => path)).toEqual(["/ports", "/floatingips"]);
});

it.each(["ports", "floatingips"])("leaks nothing when killed just after a create of %s", async (kind) => {
  const first = await scene.start();
  cloud.fault({ method: "POST", path: new RegExp(`^/${kind}$`), times: 1 }, { after: () => first.stop("SIGKILL") });
  await kube.createService("web");
  await first.exited;
  await scene.start();
  const web = await scene.served("web");
  await expect.poll(scene.held).toEqual(ONE);
  expect(await attachedAddresses()).toEqual([web]);
});

it("repairs what is detached or deleted by hand, keeping the public address while it exists", async () => {
  await scene.start(OFTEN);
  const web = await scene.serve("web");
  const [{ id, port_id }] = await cloud.floatingIPs();

  await cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip: { port_id: null } });
  await expect.poll(attachedAddresses).toEqual([web]);

  await cloud.must("neutron", "DELETE", `/ports/${port_id}`);
  await expect.poll(attachedAddresses).toEqual([web]);
  const [port] = await cloud.ports();
  await expect.poll(() => agent.table().services["default/web"]?.[0].address).toBe(port.fixed_ips[0].ip_address);

  await cloud.must("neutron", "DELETE", `/floatingips/${id}`);
  await expect.poll(attachedAddresses).toHaveLength(1);
  await expect.poll(() => kube.addressOf("web")).toBe((await attachedAddresses())[0]);
  expect(await scene.held()).toEqual(ONE);
});

it("goes on using a port whose mark was erased, and does not delete it", async () => {
  const first = await scene.start();
  const web = await scene.serve("web");
  await first.stop();
  const [{ id }] = await cloud.ports();
  await cloud.must("neutron", "PUT", `/ports/${id}`, { port: { description: "mine now" } });
  cloud.clearCalls();
  await scene.start();
  expect([await scene.serve("tls", { ports: [443] }), cloud.writes()]).toEqual([web, []]);
  await Promise.all(["web", "tls"].map(kube.deleteService));
  await expect.poll(scene.held).toEqual({ ports: 1, floatingIPs: 0 });
});

it("uses a floating IP that someone put on its port, and never deletes it", async () => {
  const first = await scene.start();
  await scene.serve("web");
  await first.stop();
  const [{ id, port_id, floating_network_id }] = await cloud.floatingIPs();
  await cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip: { port_id: null } });
  const theirs = await cloud.create("neutron", "floatingip", { floating_network_id, port_id });

  await scene.start(OFTEN);
  await expect.poll(() => kube.addressOf("web")).toBe(theirs.floating_ip_address);
  await kube.deleteService("web");
  await scene.gone("web");
  await expect.poll(cloud.floatingIPs).toMatchObject([{ id: theirs.id, port_id: null }]);
});

it("keeps the address of a Service whose annotations were wiped while it was down", async () => {
  const first = await scene.start();
  const web = await scene.serve("web");
  await first.stop();
  const { annotations } = (await kube.getService("web")).metadata;
  await kube.patchService("web", { metadata: { annotations: null } });
  cloud.clearCalls();
  await scene.start();
  await expect.poll(async () => (await kube.getService("web")).metadata.annotations).toEqual(annotations);
  expect([await kube.addressOf("web"), cloud.writes()]).toEqual([web, []]);
});

it("changes nothing under another cluster ID, and names the flag to set", async () => {
  const first = await scene.start();
  const web = await scene.serve("web");
  await first.stop();
  cloud.clearCalls();

  const second = await scene.start({}, ["--cluster-id=restored"]);
  const message = expect.stringContaining(`--cluster-id=${scene.clusterID}`);
  await expect.poll(() => scene.condition("web")).toMatchObject({ reason: "ClusterIDMismatch", message });
  await kube.createService("new", { ports: [443] });
  await expect.poll(() => scene.condition("new")).toMatchObject({ reason: "GatewayUnavailable", message });
  await second.stop();
  expect(cloud.writes().map(({ method, path }) => `${method} ${path}`)).toEqual(["POST /ports", "POST /floatingips"]);
  expect([await kube.addressOf("web"), scene.forwarded()]).toEqual([web, ["default/web"]]);
});

it("changes nothing with another project's credentials", async () => {
  const first = await scene.start();
  await scene.serve("web");
  await first.stop();
  const other = await cloud.newProject({ bare: true });
  const pushed = agent.history.length;
  cloud.clearCalls();
  const second = await scene.start({}, [`--cloud-config=${tempFile("cloud.conf", other.cloudConf())}`]);
  await expect.poll(() => second.output).toContain("but the credentials are for");
  expect([cloud.writes(), agent.history.length]).toEqual([[], pushed]);
});

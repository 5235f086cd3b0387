import { beforeAll, beforeEach, expect, it } from "vitest";
import { startCluster } from "../support/cluster.ts";
import { gatewayScene } from "../support/gateway-scene.ts";
import { tempFile } from "../support/process.ts";
import { gate } from "../support/time.ts";

const BACKEND = "berth-ccm.dev/backend";
const INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const NOTHING = { ports: 0, floatingIPs: 0 };
const TAKE = { method: "PUT", path: /^\/floatingips\//, times: 1 };

let cluster, scene, kube, cloud;

beforeAll(async () => {
  cluster = await startCluster();
});

beforeEach(async () => {
  scene = await gatewayScene(cluster);
  ({ kube, cloud } = scene);
});

const start = (settings = {}, ...args: string[]) =>
  scene.start(settings, [
    ...args,
    `--cloud-config=${tempFile("cloud.conf", cloud.cloudConf(`[LoadBalancer]\nsubnet-id=${cloud.ids.subnet}\n`))}`,
  ]);
const choose = (key, backend) => kube.patchService(key, { metadata: { annotations: { [BACKEND]: backend } } });
const loadBalancers = () => cloud.list("octavia", "loadbalancers");
const allocations = () =>
  cloud.writes().filter(({ method, path }) => method !== "PUT" && path.startsWith("/floatingips"));

/** Waits until the move has ended, and checks that the one floating IP is on that side and nothing on the other. */
async function settled(backend, address) {
  const record = async () => JSON.parse((await kube.getService("web")).metadata.annotations["berth-ccm.dev/served-by"]);
  await expect.poll(record, { timeout: 60_000 }).toEqual({ v: 1, backend, cluster: scene.clusterID });
  const ports = await cloud.ports();
  const description = expect.stringContaining(`v1 ${backend} `);
  expect(ports).toHaveLength(1);
  expect(await cloud.floatingIPs()).toMatchObject([
    { floating_ip_address: address, port_id: ports[0].id, description },
  ]);
  expect(await kube.addressOf("web")).toBe(address);
  expect([scene.forwarded().length, (await loadBalancers()).length]).toEqual(backend === "gateway" ? [1, 0] : [0, 1]);
}

it("keeps the floating IP to Octavia and back, and takes it only once the gateway forwards", async () => {
  const ccm = await start();
  const web = await scene.serve("web");
  cloud.clearCalls();
  await choose("web", "octavia");
  await settled("octavia", web);
  await kube.createNode("n2", { initialized: true, internalIP: "10.0.200.2" });
  await expect
    .poll(() => kube.eventsOf("Service", "web"))
    .toContainEqual(expect.objectContaining({ reason: "UpdatedLoadBalancer" }));

  scene.agent.refuse(true);
  await choose("web", "gateway");
  await scene.told("web", "GatewayUnavailable");
  expect(await cloud.floatingIPs()).toMatchObject([{ port_id: (await loadBalancers())[0].vip_port_id }]);
  scene.agent.refuse(false);
  await settled("gateway", web);
  expect(allocations()).toEqual([]);
  expect(ccm.output).not.toContain("was moved to the port");

  await scene.remove("web");
  expect(await scene.held()).toEqual(NOTHING);
});

it("leaves the floating IP on Octavia until the gateway's port admits the new address", async () => {
  const { portID } = await cloud.createServer("gateway");
  await start({ agents: [{ url: scene.agent.url, portID }] });
  const web = await scene.serve("web", { annotations: { [BACKEND]: "octavia" } });
  const heal = cloud.fault({ method: "PUT", path: new RegExp(portID) }, { status: 500 });
  await choose("web", "gateway");
  await scene.told("web", "AddressPairRefused");
  expect(await cloud.floatingIPs()).toMatchObject([{ port_id: (await loadBalancers())[0].vip_port_id }]);
  heal();
  await settled("gateway", web);
});

it("finishes a move in either direction after being killed as the floating IP changes sides", async () => {
  let ccm = await start();
  const web = await scene.serve("web");
  cloud.clearCalls();
  for (const backend of ["octavia", "gateway"]) {
    const doomed = ccm;
    cloud.fault(TAKE, { after: () => doomed.stop("SIGKILL") });
    await choose("web", backend);
    await doomed.exited;
    ccm = await start();
    await settled(backend, web);
  }
  expect(allocations()).toEqual([]);
});

it("refuses to move a shared address and names the sharers, undoes a move half-way, and releases both sides", async () => {
  await start();
  const web = await scene.serve("web");
  await scene.serve("tls", { ports: [443] });
  await choose("web", "octavia");
  expect(await scene.told("web", "ServedWithWarnings")).toContain("is shared with default/tls");
  expect(await loadBalancers()).toEqual([]);

  cloud.fault({ ...TAKE, times: undefined }, { status: 403 });
  await scene.remove("tls");
  await expect.poll(loadBalancers).toHaveLength(1);
  await choose("web", "gateway");
  await settled("gateway", web);

  await choose("web", "octavia");
  await expect.poll(loadBalancers).toHaveLength(1);
  await scene.remove("web");
  expect([await scene.held(), await loadBalancers()]).toEqual([NOTHING, []]);
});

it("neither publishes a private Service nor drops a floating IP, and moves one that is exactly internal", async () => {
  await start({ floatingIPs: false });
  await scene.serve("inner");
  const web = await scene.serve("web", { annotations: { [BACKEND]: "octavia" } });
  const message = async (key) => (await scene.condition(key)).message;
  cloud.clearCalls();
  await choose("inner", "octavia");
  await choose("web", "gateway");
  await expect.poll(() => message("inner")).toContain("would get a floating IP");
  await expect.poll(() => message("web")).toContain("would lose its floating IP");
  await kube.patchService("inner", { metadata: { annotations: { [INTERNAL]: "True" } } });
  await scene.told("inner", "InvalidAnnotation");
  expect(cloud.writes()).toEqual([]);

  await kube.patchService("inner", { metadata: { annotations: { [INTERNAL]: "true" } } });
  await expect.poll(scene.forwarded).toEqual([]);
  expect(await loadBalancers()).toHaveLength(2);
  expect(await cloud.floatingIPs()).toMatchObject([{ floating_ip_address: web }]);
});

it("serves a gateway Service while Octavia sits on the creates of more Services than there are workers", async () => {
  const CREATE = { service: "octavia", method: "POST", path: /\/loadbalancers$/ } as const;
  const creates = () => cloud.writes().filter(({ service }) => service === "octavia");
  const octavia = gate();
  cloud.fault(CREATE, { before: () => octavia.promise });
  await start({}, "--concurrent-service-syncs=4");
  const names = Array.from({ length: 6 }, (_, index) => `slow-${index}`);
  for (const name of names) await kube.createService(name, { annotations: { [BACKEND]: "octavia" } });
  await expect.poll(creates).toHaveLength(3);

  await scene.serve("web");
  expect(creates().map(({ status }) => status)).toEqual(Array(3).fill(0));
  octavia.open();
  await expect.poll(loadBalancers).toHaveLength(names.length);
});

// berth-ccm takes over from ch-k8s-lbaas on the real OpenStack, then moves to berth.yaml and uses the rest of Neutron
// that the gateway back end needs. Each test builds on those before it.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type RecordingAgent, startRecordingAgent } from "../support/agent.ts";
import { gatewayConfig, ready, startCCM } from "../support/ccm.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { type LbaasAgent, startLbaasAgent } from "../support/lbaas-agent.ts";
import { lbaasAccount, lbaasTOML, startOnTOML } from "../support/lbaas-controller.ts";
import { forwardNames } from "../support/lbaas-model.ts";
import { type LbaasAddress, MANAGED, provisionAsLbaas, serveAsLbaas } from "../support/lbaas-resources.ts";
import { objects } from "../support/objects.ts";
import { type Program, until } from "../support/process.ts";

const SLOWLY = { timeout: 120_000, interval: 500 };
const FOREIGN_PAIR = "192.0.2.77";
const NODE = "10.0.200.1";

let cluster: Cluster;
let cloud: Cloud;
let kube: ReturnType<typeof objects>;
/** The Neutron port of the gateway's server. */
let portID: string;
/** `neighbour` belongs to the ch-k8s-lbaas of another cluster in the same project. */
let addresses: Record<"shared" | "single" | "neighbour", LbaasAddress>;

const ingressOf = async (key: string) => (await kube.getService(key)).status.loadBalancer.ingress?.map(({ ip }) => ip);
const conditionOf = async (key: string) => (await kube.getService(key)).status.conditions?.[0];
const ids = (resources) => resources.map(({ id }) => id).sort();
const fixedIPs = (ports) => ports.flatMap(({ fixed_ips }) => fixed_ips.map(({ ip_address }) => ip_address));
const neutron = async () => ({ ports: await cloud.ports(), floatingIPs: await cloud.floatingIPs() });

async function pairs() {
  const { port } = await cloud.must("neutron", "GET", `/ports/${portID}`);
  return port.allowed_address_pairs.map(({ ip_address }) => ip_address).sort();
}

const setPairs = (addresses: string[]) =>
  cloud.must("neutron", "PUT", `/ports/${portID}`, {
    port: { allowed_address_pairs: addresses.map((ip_address) => ({ ip_address })) },
  });

async function served(key: string) {
  const isServed = async () => (await conditionOf(key))?.status === "True";
  await until(`${key} to be served`, isServed, { timeoutMs: SLOWLY.timeout, intervalMs: 250 });
  return ingressOf(key);
}

async function serve(name: string, options: Parameters<typeof kube.createService>[1] = {}) {
  await kube.createService(name, options);
  return served(name);
}

beforeAll(async () => {
  [cluster, cloud] = await Promise.all([startCluster(), startCloud("lab")]);
  kube = objects(cluster);
  await kube.createNode("worker", { initialized: true, internalIP: NODE });
  const provision = () => provisionAsLbaas(cloud);
  const [gateway, shared, single, neighbour] = await Promise.all([
    cloud.createServer("gateway"),
    provision(),
    provision(),
    provision(),
  ]);
  [portID, addresses] = [gateway.portID, { shared, single, neighbour }];
});

describe("on ch-k8s-lbaas's file and role", () => {
  let agent: LbaasAgent;
  let ccm: Program;
  const SERVICES = [
    { key: "default/web", port: 80, nodePort: 30_080, on: "shared" },
    { key: "shop/secure", port: 443, nodePort: 30_443, on: "shared" },
    { key: "default/blog", port: 80, nodePort: 30_081, on: "single" },
  ] as const;
  let start: () => Promise<Program>;
  let before: Awaited<ReturnType<typeof neutron>>;
  const shown = new Set<string>();

  beforeAll(async () => {
    const { shared, single } = addresses;
    await Promise.all([setPairs([FOREIGN_PAIR, shared.fixed, single.fixed]), kube.createNamespace("shop")]);
    for (const { key, on, ...port } of SERVICES) await serveAsLbaas(cluster, key, addresses[on], { ports: [port] });
    before = await neutron();
    (await cluster.watch("/api/v1/services")).on("change", ({ metadata: { namespace, name }, spec, status }) => {
      if (spec.type === "LoadBalancer") shown.add(`${namespace}/${name} ${status.loadBalancer.ingress?.[0]?.ip}`);
    });

    agent = await startLbaasAgent();
    const { env } = await lbaasAccount(cluster, { endpoints: false });
    const toml = lbaasTOML(cloud, [{ ...agent, portID }]);
    start = async () => ready(await startOnTOML(toml, { env, outlivesTest: true }));
    // A slow cloud gives a hasty push time to arrive.
    cloud.latencyMs = 500;
    ccm = await start();
    for (const { key } of SERVICES) await served(key);
    await until("a push", agent.config);
    cloud.latencyMs = 0;
  });
  afterAll(() => ccm?.stop());

  test("every Service keeps its address throughout, and is forwarded from it", () => {
    expect(shown).toEqual(new Set(SERVICES.map(({ key, on }) => `${key} ${addresses[on].ip}`)));
    for (const { port, nodePort, on } of SERVICES) {
      expect(agent.reach("203.0.113.2", addresses[on].fixed, port)).toEqual([`${NODE}:${nodePort}`]);
    }
  });

  test("no push is partial or refused, at the takeover or after a kill", async () => {
    await ccm.stop("SIGKILL");
    agent.restart();
    ccm = await start();
    await until("another push", agent.config);
    const all = SERVICES.map(({ port, on }) => `TCP ${addresses[on].fixed}:${port}`).sort();
    for (const config of agent.history) expect(forwardNames(config).sort()).toEqual(all);
    expect(agent.refusals).toEqual([]);
  });

  test("nothing is made, deleted or detached, and the old tag stays", async () => {
    expect(cloud.writes().filter(({ method }) => method !== "PUT")).toEqual([]);
    const essence = ({ ports, floatingIPs }) =>
      new Set([...ports, ...floatingIPs].map(({ id, fixed_ips, port_id }) => ({ id, fixed_ips, port_id })));
    const now = await neutron();
    expect(essence(now)).toEqual(essence(before));
    for (const { tags } of [...now.ports, ...now.floatingIPs]) expect(tags).toContain(MANAGED);
    expect(await pairs()).toEqual([FOREIGN_PAIR, addresses.shared.fixed, addresses.single.fixed].sort());
  });

  test("a new address bears the old tag too, and gets its address pair", async () => {
    const [external] = await serve("third");
    const floating = (await cloud.floatingIPs()).find((ip) => ip.floating_ip_address === external);
    const port = (await cloud.ports()).find(({ id }) => id === floating.port_id);
    expect(ids(before.ports)).not.toContain(port.id);
    for (const { tags } of [floating, port]) expect(tags).toContain(MANAGED);
    await expect.poll(pairs, SLOWLY).toContain(floating.fixed_ip_address);
  });

  test("deleting the Services frees all that was theirs, and nothing of another cluster's", async () => {
    await Promise.all([...SERVICES.map(({ key }) => key), "third"].map(kube.deleteService));
    const { id: port, floatingID } = addresses.neighbour;
    await expect.poll(neutron, SLOWLY).toEqual({
      ports: before.ports.filter(({ id }) => id === port),
      floatingIPs: before.floatingIPs.filter(({ id }) => id === floatingID),
    });
    await expect.poll(pairs, SLOWLY).toEqual([FOREIGN_PAIR]);
    await expect.poll(agent.forwards).toEqual([]);
  });
});

describe("on berth.yaml", () => {
  let agent: RecordingAgent;
  let others: string[];
  const ownPorts = async () => (await cloud.ports()).filter(({ id }) => !others.includes(id));
  const floatingAt = async (address: string) =>
    (await cloud.floatingIPs()).find((ip) => ip.floating_ip_address === address);
  const INTERNAL = { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" };

  async function remove(name: string) {
    await kube.deleteService(name);
    await expect.poll(() => kube.getService(name), SLOWLY).toBeUndefined();
    expect(await ownPorts()).toEqual([]);
  }

  beforeAll(async () => {
    [agent, others] = await Promise.all([startRecordingAgent(), cloud.ports().then(ids)]);
    const settings = { agents: [{ url: agent.url, portID }], ipv6SubnetID: cloud.ids.subnet6, resyncInterval: "5s" };
    const config = gatewayConfig(cloud, [agent], settings);
    await ready(await startCCM({ cluster, cloud, config, args: ["--controllers=service"], outlivesTest: true }));
  });

  test("a dual-stack Service gets a floating IP, an IPv6 address, and pairs for both beside a foreign one", async () => {
    const [external, address6] = await serve("dual", { spec: { ipFamilyPolicy: "RequireDualStack" } });
    const fixed = [(await floatingAt(external)).fixed_ip_address, address6].sort();
    expect(address6).toMatch(/^fd00:10::/);
    expect(fixedIPs(await ownPorts()).sort()).toEqual(fixed);
    expect(
      agent
        .table()
        .services["default/dual"].map(({ address }) => address)
        .sort(),
    ).toEqual(fixed);
    await expect.poll(pairs, SLOWLY).toEqual([FOREIGN_PAIR, ...fixed].sort());

    await remove("dual");
    expect(await floatingAt(external)).toBeUndefined();
    await expect.poll(pairs, SLOWLY).toEqual([FOREIGN_PAIR]);
  });

  test("an internal Service shows its port's own address, and gets no floating IP", async () => {
    const floatingIPs = await cloud.floatingIPs();
    expect(await serve("internal", { annotations: INTERNAL })).toEqual(fixedIPs(await ownPorts()));
    expect(await cloud.floatingIPs()).toEqual(floatingIPs);
    await remove("internal");
  });

  test("loadBalancerIP borrows a user's floating IP, which outlives the Service unmarked", async () => {
    const mine = { floating_network_id: cloud.ids.publicNetwork, description: "mine" };
    const { id, floating_ip_address: loadBalancerIP } = await cloud.create("neutron", "floatingip", mine);
    expect(await serve("chosen", { spec: { loadBalancerIP } })).toEqual([loadBalancerIP]);
    expect([(await floatingAt(loadBalancerIP)).port_id]).toEqual(ids(await ownPorts()));
    await remove("chosen");
    expect(await floatingAt(loadBalancerIP)).toMatchObject({ id, port_id: null, description: "mine", tags: [] });
  });

  test("keep-floatingip leaves berth's floating IP allocated, also after later sweeps", async () => {
    const [external] = await serve("kept", { annotations: { "loadbalancer.openstack.org/keep-floatingip": "true" } });
    await remove("kept");
    cloud.clearCalls();
    await until("three sweeps", () => cloud.calls.filter(({ path }) => path === "/floatingips").length >= 3);
    expect(await floatingAt(external)).toMatchObject({ port_id: null });
  });

  test("Neutron's limit on address pairs is reported on the Service, which recovers once there is room", async () => {
    const full = Array.from({ length: 10 }, (_, index) => `192.0.2.${index}`);
    await expect.poll(pairs, SLOWLY).toEqual([FOREIGN_PAIR]);
    await setPairs(full);
    await kube.createService("crowded", { annotations: INTERNAL });
    const warnings = async () => (await kube.eventsOf("Service", "crowded")).filter(({ type }) => type === "Warning");
    await expect
      .poll(warnings, SLOWLY)
      .toContainEqual(expect.objectContaining({ message: expect.stringMatching(/address pair/i) }));
    expect(await pairs()).toEqual(full);

    await setPairs([FOREIGN_PAIR]);
    await expect.poll(() => conditionOf("crowded"), SLOWLY).toMatchObject({ reason: "Served" });
    expect(await pairs()).toEqual([FOREIGN_PAIR, ...(await ingressOf("crowded"))].sort());
    await remove("crowded");
  });
});

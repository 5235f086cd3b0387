// One story on the real API server, OpenStack and nftables, under the shipped RBAC. Each test builds on those before it.
import { beforeAll, expect, test } from "vitest";
import { type RecordingAgent, startRecordingAgent } from "../support/agent.ts";
import { type CCM, gatewayConfig, ready, startCCM } from "../support/ccm.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { objects } from "../support/objects.ts";
import { until } from "../support/process.ts";
import { type Site, startSite } from "../support/site.ts";

const WORKERS = [
  { name: "worker-1", zone: "az1", flavor: "m1.small" },
  { name: "worker-2", zone: "az2", flavor: "m1.large" },
];
const SERVICES = [
  { name: "web", port: 80, nodePort: 30_080 },
  { name: "secure", port: 443, nodePort: 30_443 },
  { name: "blog", port: 80, nodePort: 30_081 },
];
const LATECOMER = { name: "late", port: 8080, nodePort: 30_082 };
// Short enough for a successor to wait out, long enough for a busy machine to keep.
const LEASE = ["--leader-elect-lease-duration=12s", "--leader-elect-renew-deadline=10s"];
const SLOWLY = { timeout: 120_000, interval: 500 };

let cluster: Cluster;
let cloud: Cloud;
let site: Site;
let ccm: CCM;
let kube: ReturnType<typeof objects>;
/** A second gateway, which remembers every table that it was sent. */
let witness: RecordingAgent;
let servers: Record<string, Awaited<ReturnType<Cloud["createServer"]>>>;
const addresses: Record<string, string> = {};

async function startBerth() {
  const config = gatewayConfig(cloud, [site.gateway, witness], { resyncInterval: "5s" });
  ccm = await ready(await startCCM({ cluster, cloud, config, leaderElect: true, args: LEASE, outlivesTest: true }));
}

async function serve({ name, port, nodePort }: (typeof SERVICES)[number]) {
  await kube.createService(name, { ports: [{ port, nodePort }] });
  addresses[name] = await until(`an address for ${name}`, () => kube.addressOf(name), { timeoutMs: SLOWLY.timeout });
}

const pagesOf = (nodePort: number) => Object.values(servers).map(({ address }) => `${address} ${nodePort}`);

beforeAll(async () => {
  [cluster, cloud] = await Promise.all([startCluster(), startCloud("lab")]);
  kube = objects(cluster);
  const created = WORKERS.map(async ({ name, ...options }) => [name, await cloud.createServer(name, options)]);
  [site, servers] = await Promise.all([startSite(cloud), Promise.all(created).then(Object.fromEntries)]);
  witness = await startRecordingAgent({ secretFile: site.gateway.secretFile });
  const nodePorts = [...SERVICES, LATECOMER].map(({ nodePort }) => nodePort);
  for (const { address } of Object.values(servers)) await site.addNode(address, nodePorts);
  await startBerth();
});

test.each(WORKERS)("$name gets its providerID, addresses, zone, region and type", async ({ name, zone, flavor }) => {
  await kube.createNode(name);
  const { spec, status, metadata } = await until("the taint to go", () => kube.initializedNode(name));
  expect(spec.providerID).toBe(`openstack:///${servers[name].id}`);
  expect(status.addresses).toContainEqual({ type: "InternalIP", address: servers[name].address });
  expect(metadata.labels).toMatchObject({
    "topology.kubernetes.io/zone": zone,
    "topology.kubernetes.io/region": "RegionOne",
    "node.kubernetes.io/instance-type": flavor,
  });
});

test("Services on ports 80, 443 and 80 get two Neutron ports and two floating IPs", async () => {
  for (const service of SERVICES) await serve(service);
  const [ports, floatingIPs] = [await cloud.ports(), await cloud.floatingIPs()];
  expect(ports).toHaveLength(2);
  expect(floatingIPs.map(({ port_id }) => port_id).sort()).toEqual(ports.map(({ id }) => id).sort());
  expect(floatingIPs.map((ip) => ip.floating_ip_address).sort()).toEqual([addresses.web, addresses.blog].sort());
  expect(addresses.secure).toBe(addresses.web);
});

test.each(SERVICES)("a client reaches $name on every Node through berth-gateway", async ({ name, port, nodePort }) => {
  await site.followNeutron();
  // An address shows once one gateway has the Service, and that may have been the witness.
  await expect.poll(() => site.fetch(addresses[name], port)).toEqual([expect.toBeOneOf(pagesOf(nodePort))]);
  expect(new Set(await site.fetch(addresses[name], port, 40))).toEqual(new Set(pagesOf(nodePort)));
});

test("after a kill, a new berth-ccm keeps the addresses, writes nothing and sends no partial table", async () => {
  await expect.poll(() => Object.keys(witness.table()?.services ?? {})).toHaveLength(SERVICES.length);
  const table = witness.table();
  const neutron = async () => ({ ports: await cloud.ports(), floatingIPs: await cloud.floatingIPs() });
  const before = await neutron();
  const shown = new Set<string>();
  (await cluster.watch("/api/v1/services")).on("change", ({ metadata: { name }, status }) => {
    if (SERVICES.some((service) => service.name === name)) shown.add(`${name} ${status.loadBalancer.ingress?.[0]?.ip}`);
  });

  await ccm.stop("SIGKILL");
  // An empty gateway must be sent a table, and a slow cloud gives a hasty one time to arrive.
  await witness.restart();
  const tablesBefore = witness.history.length;
  cloud.clearCalls();
  cloud.latencyMs = 500;
  await startBerth();

  const portLists = () => cloud.calls.filter(({ path }) => path === "/ports").length;
  await until(
    "the table to be back, and the cloud to have been compared with it again",
    async () => {
      for (const { name, port, nodePort } of SERVICES) {
        for (const page of await site.fetch(addresses[name], port, 5)) expect(page).toBeOneOf(pagesOf(nodePort));
      }
      return witness.table() && portLists() >= 3;
    },
    { timeoutMs: 120_000, intervalMs: 250 },
  );
  cloud.latencyMs = 0;
  for (const sent of witness.history.slice(tablesBefore)) expect(sent).toEqual(table);

  await serve(LATECOMER);
  expect(addresses.late).toBeOneOf([addresses.web, addresses.blog]);
  await expect.poll(() => site.fetch(addresses.late, 8080)).toEqual([expect.toBeOneOf(pagesOf(LATECOMER.nodePort))]);
  expect(shown).toEqual(new Set(SERVICES.map(({ name }) => `${name} ${addresses[name]}`)));
  expect(cloud.writes()).toEqual([]);
  expect(await neutron()).toEqual(before);
});

test("once the Services are deleted, Neutron and nftables hold nothing of theirs", async () => {
  const names = [...SERVICES, LATECOMER].map(({ name }) => name);
  const fixed = (await cloud.floatingIPs()).map((ip) => ip.fixed_ip_address);
  const forwarded = async () => {
    const words = (await site.gatewayHost.run("nft", "list", "ruleset")).split(/\s+/);
    return fixed.filter((address) => words.includes(address));
  };
  expect(await forwarded()).toHaveLength(2);

  await Promise.all(names.map((name) => kube.deleteService(name)));
  await expect.poll(async () => (await Promise.all(names.map(kube.getService))).filter(Boolean), SLOWLY).toEqual([]);
  expect(await cloud.floatingIPs()).toEqual([]);
  expect(await cloud.ports()).toEqual([]);
  await expect.poll(forwarded).toEqual([]);
});

test("20 s of 404s from Nova remove no Node, but a deleted server's Node goes", async () => {
  // Nova's own words for a missing server, about Nodes that are down: nothing but time tells this from the truth.
  const body = { itemNotFound: { code: 404, message: "Instance could not be found." } };
  const recover = cloud.fault({ service: "nova" }, { status: 404, body });
  cloud.clearCalls();
  for (const { name } of WORKERS) await kube.setReady(name, "Unknown");
  const denials = () => cloud.calls.filter(({ service, status }) => service === "nova" && status === 404).length;
  await until("berth to ask Nova", denials);
  const [began, first] = [performance.now(), denials()];
  await until("the outage to have lasted", () => performance.now() - began >= 20_000);
  recover();
  expect(denials()).toBeGreaterThan(first);
  for (const { name } of WORKERS) expect(await kube.getNode(name)).toBeDefined();

  await until("berth to see the servers again", () =>
    WORKERS.every(({ name }) =>
      cloud.calls.some(({ path, status }) => status === 200 && path.includes(servers[name].id)),
    ),
  );
  await cloud.deleteServer(servers["worker-2"].id);
  await expect.poll(() => kube.getNode("worker-2"), SLOWLY).toBeUndefined();
  expect(await kube.getNode("worker-1")).toBeDefined();
  expect(ccm.running).toBe(true);
  expect(ccm.output).not.toMatch(/forbidden/i);
});

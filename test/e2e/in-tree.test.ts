// A live migration from the real in-tree provider on the real OpenStack, and back. Each test builds on those before it.
import { beforeAll, expect, test, vi } from "vitest";
import { occmAccount } from "../support/accounts.ts";
import { berthctl } from "../support/berthctl.ts";
import { type CCM, ready, startCCM } from "../support/ccm.ts";
import { startInTree } from "../support/in-tree.ts";
import { type LabScene, PATIENTLY, startLabScene } from "../support/lab-scene.ts";
import { type Program, until } from "../support/process.ts";

const POD_CIDRS = { "worker-1": "10.244.1.0/24", "worker-2": "10.244.2.0/24", "worker-3": "10.244.3.0/24" };
const FIRST_NODES = ["worker-1", "worker-2"];
const ALL_NODES = Object.keys(POD_CIDRS);
const SERVICES = {
  web: {
    ports: [
      { port: 80, nodePort: 30_080 },
      { port: 443, nodePort: 30_443 },
    ],
  },
  internal: {
    ports: [{ port: 5432, nodePort: 30_432 }],
    annotations: { "service.beta.kubernetes.io/openstack-internal-load-balancer": "true" },
  },
  late: { ports: [{ port: 80, nodePort: 30_081 }] },
};
/** Both programs take these. The Lease is long enough for a busy machine to keep. */
const FLAGS = [
  "--enable-leader-migration",
  "--cluster-cidr=10.244.0.0/16",
  "--leader-elect-lease-duration=20s",
  "--leader-elect-renew-deadline=18s",
];
const SLOWLY = { timeout: PATIENTLY.timeoutMs, interval: PATIENTLY.intervalMs };

let lab: LabScene;
/** The one file that both programs read. */
let cloudConf: string;
let inTree: Program;
let berth: CCM;
let before: Awaited<ReturnType<typeof inventory>>;
/** Every address that each Service's status has shown since its first. */
const shown: Record<string, Set<string>> = {};

const ids = (resources) => resources.map(({ id }) => id).sort();
const methods = () => [...new Set(lab.cloud.writes().map(({ method }) => method))];
const lease = async (name: string) =>
  (await lab.cluster.api("GET", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases")).items.find(
    ({ metadata }) => metadata.name === name,
  )?.spec.holderIdentity;
const migrationLease = () => lease("cloud-provider-extraction-migration");

const join = (name: string, options = {}) =>
  lab.kube.createNode(name, { ...options, spec: { podCIDR: POD_CIDRS[name], podCIDRs: [POD_CIDRS[name]] } });

/** A route leads to each of these Nodes and to nothing else, and each Node's port may send from its Pods' addresses. */
async function expectRoutes(nodes: string[]) {
  const { cloud, servers, kube } = lab;
  expect((await cloud.routes()).map(({ destination, nexthop }) => `${destination} ${nexthop}`).sort()).toEqual(
    nodes.map((name) => `${POD_CIDRS[name]} ${servers[name].address}`),
  );
  for (const name of nodes) {
    const { port } = await cloud.must("neutron", "GET", `/ports/${servers[name].portID}`);
    expect(port.allowed_address_pairs.map(({ ip_address }) => ip_address)).toEqual([POD_CIDRS[name]]);
    const { conditions } = (await kube.getNode(name)).status;
    expect(conditions).toContainEqual(expect.objectContaining({ type: "NetworkUnavailable", status: "False" }));
  }
}

/** The ids and addresses of all that the project's load balancers are made of, by each one's name. */
async function inventory() {
  const floatingIPs = await lab.cloud.floatingIPs();
  const entries = (await lab.loadBalancers()).map(({ id, name, provisioning_status, vip_address, ...balancer }) => {
    const floating = floatingIPs.find(({ port_id }) => port_id === balancer.vip_port_id);
    const listeners = balancer.listeners.map(({ pool, targets, ...listener }) => ({
      ids: [listener.id, pool.id, pool.monitor.id],
      members: ids(pool.members),
      targets,
    }));
    const address = floating?.floating_ip_address ?? vip_address;
    return [name, { id, provisioning_status, vip_address, floatingIP: floating?.id, address, listeners }];
  });
  return Object.fromEntries(entries);
}

/** The inventory once no load balancer is busy. Octavia shows a change before it has finished making it. */
const baseline = () =>
  vi.waitFor(async () => {
    const found = await inventory();
    for (const balancer of Object.values(found)) expect(balancer).toMatchObject({ provisioning_status: "ACTIVE" });
    return found;
  }, SLOWLY);

const legacyNames: Record<string, string> = {};

async function serveInTree(name: string) {
  const { metadata } = await lab.kube.createService(name, SERVICES[name]);
  legacyNames[name] = `a${metadata.uid.replaceAll("-", "")}`.slice(0, 32);
  await until(`the in-tree provider to serve ${name}`, () => lab.kube.addressOf(name), PATIENTLY);
}

/** Each change that `berthctl plan` announces, as in `adopt floating IP 192.0.2.1`. It must write and warn of nothing. */
async function plan(): Promise<string[]> {
  const writes = lab.cloud.writes().length;
  const cloud = { cloudConf: () => cloudConf };
  const answer = await berthctl(["plan", "-o", "json", ...FLAGS], { cluster: lab.cluster, cloud });
  expect(answer, answer.stdout + answer.stderr).toMatchObject({ code: 0 });
  expect(lab.cloud.writes().slice(writes)).toEqual([]);
  const changes = answer.json().objects.flatMap((object) => object.changes);
  return changes.map(({ action, kind, name }) => `${action} ${kind} ${name}`);
}

beforeAll(async () => {
  lab = await startLabScene(ALL_NODES);
  const { cluster, cloud, servers } = lab;
  cloudConf = cloud.cloudConf(`use-octavia=true
create-monitor=true
monitor-delay=10s
monitor-timeout=5s
monitor-max-retries=2

[Route]
router-id=${cloud.ids.router}
`);
  (await cluster.watch("/api/v1/services")).on("change", ({ metadata: { name, deletionTimestamp }, status }) => {
    const address = status.loadBalancer.ingress?.[0]?.ip;
    if (!deletionTimestamp && (address || shown[name])) (shown[name] ??= new Set()).add(address);
  });
  for (const name of FIRST_NODES) {
    await join(name, { initialized: true, providerID: servers[name].providerID, internalIP: servers[name].address });
  }
});

test("the in-tree provider makes load balancers and routes", async () => {
  inTree = startInTree(lab.cluster, cloudConf, FLAGS);
  await Promise.all(["web", "internal"].map(serveInTree));
  await vi.waitFor(() => expectRoutes(FIRST_NODES), SLOWLY);
});

test("berth wins its own Lease, and leaves a new Service to the in-tree provider", async () => {
  const { cluster } = lab;
  const [holder, { env }] = await Promise.all([migrationLease(), occmAccount(cluster)]);
  const cloud = { cloudConf: () => cloudConf };
  berth = await startCCM({ cluster, cloud, env, leaderElect: true, args: FLAGS, outlivesTest: true });
  await until("berth to lead", () => lease("cloud-controller-manager"));
  await serveInTree("late");

  before = await baseline();
  expect(Object.keys(before).sort()).toEqual(Object.values(legacyNames).sort());
  expect(await migrationLease()).toBe(holder);
  for (const name of Object.keys(SERVICES)) expect(await lab.conditionOf(name)).toBeUndefined();
});

test("berthctl plan announces that berth adopts it all, and makes and deletes nothing", async () => {
  const ofBalancer = ({ id, floatingIP, address, listeners }) => [
    `adopt load balancer ${id}`,
    ...(floatingIP ? [`adopt floating IP ${address}`] : []),
    ...listeners.map((listener) => `change listener ${listener.ids[0]}`),
  ];
  const inCloud = (await plan()).filter((change) => !/^change (annotation|finalizer|status|condition) /.test(change));
  expect(inCloud.sort()).toEqual(Object.values(before).flatMap(ofBalancer).sort());
});

test("once the in-tree provider stops, berth takes over, and makes and deletes nothing", async () => {
  await inTree.stop();
  lab.cloud.clearCalls();
  for (const name of Object.keys(SERVICES)) expect(await lab.served(name)).toBe(before[legacyNames[name]].address);
  await ready(berth);
  await until("berth to read the routes", () => lab.cloud.calls.some(({ path }) => path.startsWith("/routers")));

  await vi.waitFor(async () => expect(await inventory()).toEqual(before), SLOWLY);
  await expectRoutes(FIRST_NODES);
  expect(methods().filter((method) => method !== "PUT")).toEqual([]);
  expect(lab.cloud.writes().filter(({ path }) => /^\/(routers|ports)|members/.test(path))).toEqual([]);
  expect(await plan()).toEqual([]);
});

test("a Node that joins is initialised, routed and added to every pool, whose other members stay", async () => {
  await join("worker-3");
  await vi.waitFor(() => expectRoutes(ALL_NODES), SLOWLY);
  expect((await lab.kube.initializedNode("worker-3")).spec.providerID).toBe(lab.servers["worker-3"].providerID);

  const grown = Object.entries(SERVICES).map(([name, { ports }]) => {
    const old = before[legacyNames[name]];
    const listeners = old.listeners.map((listener, index) => ({
      ...listener,
      members: expect.arrayContaining(listener.members),
      targets: lab.targets(ALL_NODES, ports[index].nodePort),
    }));
    return [legacyNames[name], { ...old, listeners }];
  });
  await vi.waitFor(async () => expect(await inventory()).toEqual(Object.fromEntries(grown)), SLOWLY);
  expect(methods()).not.toContain("DELETE");
});

test("a deleted Service takes its load balancer and floating IP with it, and nothing else", async () => {
  const { [legacyNames.late]: deleted, ...others } = await baseline();
  await lab.remove("late");
  expect(await inventory()).toEqual(others);
  expect(ids(await lab.cloud.floatingIPs())).toEqual([others[legacyNames.web].floatingIP]);
  const addresses = (await lab.cloud.ports()).flatMap(({ fixed_ips }) => fixed_ips.map((ip) => ip.ip_address));
  expect(addresses).not.toContain(deleted.vip_address);
  expect(berth.running).toBe(true);
});

test("the in-tree provider takes it all back, and makes and deletes nothing", async () => {
  before = await baseline();
  inTree = startInTree(lab.cluster, cloudConf, FLAGS);
  expect(await berth.stop()).toMatchObject({ code: 0 });
  lab.cloud.clearCalls();
  for (const name of ["web", "internal"]) {
    const ensured = new RegExp(`object="default/${name}".*reason="EnsuredLoadBalancer"`);
    await until(`the in-tree provider to go over ${name}`, () => ensured.test(inTree.output), PATIENTLY);
  }
  expect(await inventory()).toEqual(before);
  await expectRoutes(ALL_NODES);
  expect(lab.cloud.writes()).toEqual([]);
});

test("no Service's status ever lost or changed its address", () => {
  expect(
    Object.entries(shown)
      .map(([name, addresses]) => [name, addresses.size])
      .sort(),
  ).toEqual(
    Object.keys(SERVICES)
      .map((name) => [name, 1])
      .sort(),
  );
});

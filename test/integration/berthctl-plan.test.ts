import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { berthctl } from "../support/berthctl.ts";
import { ready, startCCM } from "../support/ccm.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, POLICIES, POOLS, SETS } from "../support/interface-api.ts";
import { interfaceRig } from "../support/interface-rig.ts";
import { tempFile } from "../support/process.ts";
import { type Receiver, startReceiver } from "../support/receiver.ts";
import { routerOf } from "../support/routes.ts";
import { describeServer } from "../support/synced.ts";

const BERTH = "system:serviceaccount:kube-system:berth-ccm";
const ARGS = ["--cluster-cidr=10.244.0.0/16", "--controllers=*,-service", "--node-monitor-period=100ms"];
const NOTHING = { adopt: 0, create: 0, change: 0, delete: 0 };

let cluster: Cluster, rig: Awaited<ReturnType<typeof interfaceRig>>, sink: Receiver, hook: Receiver;
let auditLog: string, settings;
const servers = {};

beforeAll(async () => {
  const rules = [{ level: "Metadata", users: [BERTH] }];
  const policy = tempFile("audit.json", JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }));
  auditLog = tempFile("audit.log", "");
  cluster = await startCluster({ apiServerFlags: [`--audit-policy-file=${policy}`, `--audit-log-path=${auditLog}`] });
  [rig, sink, hook] = await Promise.all([interfaceRig(cluster), startReceiver(), startReceiver()]);
  hook.answer = () => ({ body: { version: 1, decision: "allow" } });
  const endpoint = (name: string, { url, secretFile }: Receiver) => ({ name, url, secretFile });
  const events = ["node.initialized", "node.shutdown", "node.deleted"];
  settings = {
    cluster,
    cloud: { cloudConf: () => rig.cloud.cloudConf(`[Route]\nrouter-id=${rig.cloud.ids.router}\n`) },
    config: {
      nodeLifecycle: { confirmAfter: "200ms" },
      nodeSync: { enabled: true },
      hooks: { beforeInitialize: [endpoint("admit", hook)], beforeDelete: [endpoint("release", hook)] },
      notifications: { sinks: [{ ...endpoint("ops", sink), events }] },
    },
  };
});

async function join(name: string, pool?: string) {
  servers[name] = await rig.cloud.createServer(name);
  const podCIDRs = [`10.244.${Object.keys(servers).length}.0/24`];
  await rig.k8s.createNode(name, { labels: pool ? { pool } : {}, spec: { podCIDRs } });
}

/** Runs the command as berth's account, and checks that it has only read. */
async function plan(args: string[], overrides = {}, common = ARGS) {
  const heard = () => sink.attempts.length + hook.attempts.length;
  const [logged, heardBefore] = [readFileSync(auditLog, "utf8").length, heard()];
  rig.cloud.clearCalls();
  const flags = [...common, `--kubeconfig=${cluster.berthKubeconfig}`, ...args];
  const result = await berthctl(["plan", ...flags], { ...settings, ...overrides });
  const requests = readFileSync(auditLog, "utf8").slice(logged).trim().split("\n");
  const verbs = requests.map((line) => JSON.parse(line)).filter(({ stage }) => stage === "RequestReceived");
  expect(verbs.length).toBeGreaterThan(0);
  expect(verbs.filter(({ verb }) => verb !== "get" && verb !== "list")).toEqual([]);
  expect([rig.cloud.writes(), heard()]).toEqual([[], heardBefore]);
  return result;
}

const items = async (path: string) => (await cluster.api("GET", path)).items;

/** All that the controllers look after, by the kind and the name that a plan gives it. */
async function observe() {
  const world = new Map<string, unknown>();
  for (const { metadata, spec, status } of await items("/api/v1/nodes")) {
    const condition = status.conditions.find(({ type }) => type === "NetworkUnavailable")?.status;
    const { labels, annotations } = metadata;
    const { providerID, taints } = spec;
    world.set(`Node ${metadata.name}`, {
      providerID,
      addresses: status.addresses,
      labels,
      annotations,
      taints,
      condition,
    });
  }
  for (const route of await routerOf(rig.cloud).routes()) world.set(`route ${route.split(">")[0]}`, route);
  for (const port of await rig.cloud.list("neutron", "ports", "")) {
    for (const { ip_address } of port.allowed_address_pairs) world.set(`address pair ${ip_address}`, port.id);
  }
  for (const { id } of await rig.ports()) world.set(`port ${id}`, true);
  for (const { metadata } of await items(SETS)) world.set(`NodeInterfaceSet ${metadata.name}`, true);
  for (const { metadata, status } of await items(POOLS)) {
    world.set(`NodeNetworkConfig ${metadata.name}`, { status: status?.ips });
  }
  for (const { type, subject } of sink.events)
    world.set(`notification ${type.replace(/.*(?=node\.)/, "")} ${subject}`, true);
  return world;
}

function happened(before: Map<string, unknown>, after: Map<string, unknown>): string[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .flatMap((key) => {
      const [was, is] = [before.get(key), after.get(key)];
      if (!is) return `delete ${key}`;
      if (!was) return `create ${key.replace(/^port .*/, "port")}`;
      const parts = Object.keys(is).filter((part) => !isDeepStrictEqual(was[part], is[part]));
      return parts.map((part) => `change ${key} ${part}`);
    })
    .sort();
}

/** In the words of `happened`. */
function announced({ objects }): string[] {
  const spell = ({ action, kind, name }, subject) => {
    if (kind === "pod addresses" || (kind === "Node" && action === "change")) return [];
    if (kind === "notification") return `create notification ${name} ${subject.name}`;
    if (action !== "change") return `${action} ${kind} ${name}`.trim();
    return kind === "NodeNetworkConfig" ? `change ${kind} ${name} status` : `change Node ${subject.name} ${kind}`;
  };
  return objects.flatMap(({ subject, changes }) => changes.flatMap((change) => spell(change, subject))).sort();
}

test("plans before berth is installed, and says why a controller is left out", async () => {
  for (const name of ["steady", "gone", "stopped", "relabelled"]) await join(name);
  await join("leaver", "storage");
  await join("pooled", "pods");
  await join("retired");
  const { code, stdout, stderr } = await plan(["--enable-leader-migration", "--cluster-id=ours"]);
  expect([code, stderr]).toEqual([0, ""]);
  expect(stdout).toContain("with the ID ours");
  expect(stdout).toContain("Skipped interfaces: its CRDs are not installed");
  expect(stdout).toContain("~ change Node steady: initialise it, if the hook admit allows it");
  expect(stdout).toContain(`~ change providerID: ${servers["steady"].providerID}`);
  expect(stdout).toContain(`+ create route 10.244.1.0/24: to ${servers["steady"].address}`);
  expect(stdout).toContain("+ create ledger ops");
});

test("plans a load balancer's members on the addresses that Nodes are about to get", async () => {
  await rig.k8s.createService("web");
  const { objects } = (await plan(["-o", "json"], {}, ["--configure-cloud-routes=false"])).json();
  await rig.k8s.deleteService("web");
  const { changes, warnings } = objects.find(({ subject }) => subject?.name === "web");
  expect(changes.find(({ kind }) => kind === "pool").detail).toMatch(/members .* and 4 more$/);
  expect(warnings).toEqual([]);
});

test("announces exactly what berth-ccm then does, and nothing afterwards", async () => {
  const { cloud, k8s } = rig;
  const start = async () => ready(await startCCM({ ...settings, args: ARGS }));
  await installInterfaceAPI(cluster);
  await rig.apply({});
  const interfaces = [{ name: "pods", subnet: { name: "storage-v4" }, podIPs: { maxIPs: 16 } }];
  const spec = { nodeSelector: { matchLabels: { pool: "pods" } }, interfaces };
  const kind = { apiVersion: "berth-ccm.dev/v1alpha1", kind: "InterfacePolicy" };
  await cluster.api("POST", POLICIES, { ...kind, metadata: { name: "pods" }, spec });
  const first = await start();
  await expect.poll(async () => (await items(POOLS))[0]?.status?.hostIP).toBeDefined();
  await rig.stands("leaver", "Attached");
  const routed = async () => [...(await observe()).values()].filter((one) => one?.["condition"] === "False");
  await expect.poll(routed).toHaveLength(7);
  await first.stop();

  await join("fresh", "storage");
  await cloud.deleteServer(servers["gone"].id);
  await cloud.stopServer(servers["stopped"].id);
  for (const name of ["gone", "stopped"]) await k8s.setReady(name, false);
  await describeServer(cloud, servers["relabelled"].id, { "berth:label:team": "ml" });
  await rig.unlabel("leaver");
  await k8s.deleteNode("retired");
  await cluster.api("PATCH", `${POOLS}/pooled`, { spec: { requestedIPCount: 4 } });

  const before = await observe();
  const result = await plan(["-o", "json"]);
  const report = result.json();
  expect([result.code, report.complete]).toEqual([1, true]);
  expect(announced(report)).toEqual(
    expect.arrayContaining([
      "change Node fresh providerID",
      "change Node relabelled labels",
      "change Node stopped taints",
      "change NodeNetworkConfig pooled status",
      "create notification node.deleted gone",
      "create port",
      "delete Node gone",
      "delete NodeInterfaceSet leaver",
      "delete address pair 10.244.7.0/24",
      "delete route 10.244.2.0/24",
    ]),
  );
  expect(result.stdout).toMatch(/second look, 0.2 s later, agrees, if the hook release allows it/);
  expect(result.stdout).toContain(`4 on port ${(await items(POOLS))[0].status.portID}`);

  const second = await start();
  await rig.stands("leaver", "WaitingForAgent");
  await rig.report("leaver", { phase: "Released" });
  await expect.poll(async () => happened(before, await observe())).toEqual(announced(report));
  await rig.stands("fresh", "Attached");
  await second.stop();
  expect(happened(before, await observe())).toEqual(announced(report));
  expect((await items(POOLS))[0].status.ips).toHaveLength(4);

  const after = await plan(["-o", "json"]);
  expect([after.code, after.json().summary]).toEqual([0, { ...NOTHING, warnings: 0, unchanged: 8 }]);
});

test("keeps to the cap on deletions, and does not hide a controller that failed", async () => {
  for (const name of ["steady", "relabelled"]) {
    await rig.cloud.deleteServer(servers[name].id);
    await rig.k8s.setReady(name, false);
  }
  const mend = rig.cloud.fault({ service: "neutron", path: /^\/routers\// }, { status: 403, body: "no" });
  const config = { nodeLifecycle: { maxDeletions: { count: 1, percent: 0 } } };
  const { code, stdout, stderr } = await plan([], { config });
  mend();
  expect(stdout).toContain("berth would DELETE:\n  Node relabelled\n  Node steady\n");
  expect(stdout.match(/NodeDeletionPaused.*IS DELETED/g)).toHaveLength(1);
  expect(stdout).toMatch(/INCOMPLETE.*\n {2}route: .*403/);
  expect([code, stderr]).toEqual([3, expect.stringMatching(/^error: cannot plan for route: .*\n$/)]);
});

test("ends with one message if a cache cannot fill", async () => {
  const role = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
  await cluster.api("DELETE", `${role}/berth-ccm`);
  await expect.poll(() => cluster.berthMay({ verb: "list", resource: "nodes" })).toBe(false);
  const { code, stdout, stderr } = await plan(["--cluster-id=ours"]);
  expect([code, stdout, stderr]).toEqual([3, "", expect.stringMatching(/^error: .*nodes.*\n$/)]);
});

// One cluster from before berth is installed until it has died. Each test builds on those before it.
import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { type RecordingAgent, startRecordingAgent } from "../support/agent.ts";
import { berthctl } from "../support/berthctl.ts";
import { type CCM, gatewayConfig, startCCM } from "../support/ccm.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { installInterfaceAPI, POLICIES } from "../support/interface-api.ts";
import { objects } from "../support/objects.ts";
import { until } from "../support/process.ts";

const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cloud-controller-manager";
const SERVICES = { web: "gateway", api: "gateway", db: "octavia", mail: "octavia" };

let cluster: Cluster, simulator: Cloud, agent: RecordingAgent, ccm: CCM, kube: ReturnType<typeof objects>;

const cloud = { cloudConf: () => simulator.cloudConf(`[LoadBalancer]\nsubnet-id=${simulator.ids.subnet}\n`) };
const configured = () => ({ cluster, cloud, config: gatewayConfig(simulator, [agent]) });
const told = ({ findings }) => findings.map(({ level, kind, reason }) => `${level} ${kind} ${reason}`);

beforeAll(async () => {
  [cluster, simulator, agent] = await Promise.all([startCluster(), startCloud("simulator"), startRecordingAgent()]);
  kube = objects(cluster);
  await Promise.all([kube.createNamespace("shop"), simulator.createServer("n1")]);
  for (const name of ["n1", "stray"]) await kube.createNode(name);
  for (const [index, [name, backend]] of Object.entries(SERVICES).entries()) {
    const annotations = { "berth-ccm.dev/backend": backend };
    await kube.createService(name, { namespace: "shop", ports: [80 + index], annotations });
    await cluster.api("POST", "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices", {
      metadata: { name, labels: { "kubernetes.io/service-name": name } },
      addressType: "IPv4",
      endpoints: [{ addresses: ["10.244.0.1"] }],
    });
  }
});

test("before berth is installed, and with no file, it shows what Kubernetes knows", async () => {
  const { code, stdout, stderr } = await berthctl(["status"], { cluster });
  expect(stdout).toMatch(/^PROBLEMS\n {2}Lease kube-system\/cloud-controller-manager: NoLeader\n/);
  expect(stdout).toMatch(/Node n1, stray: Uninitialized.*shop\/api, shop\/db, shop\/mail and 1 more: NoAddress/s);
  expect(stdout).toMatch(/1 problem, 0 unknown, 6 waiting\n$/);
  expect([code, stderr]).toEqual([1, expect.stringContaining("--config adds")]);
});

test("a namespace that is served is well, from three lists of Octavia and with no write", async () => {
  ccm = await startCCM({
    ...configured(),
    args: ["--node-monitor-period=200ms"],
    leaderElect: true,
    outlivesTest: true,
  });
  await until("n1 to be initialised", () => kube.initializedNode("n1"));
  const isServed = async (name: string) =>
    (await kube.getService(`shop/${name}`)).status.conditions?.[0]?.reason === "Served";
  for (const name of Object.keys(SERVICES)) await until(`${name} to be served`, () => isServed(name));
  await until("the gateway to have n1", () => agent.table()?.nodes.length);
  const isSettled = ({ provisioning_status, listeners }) =>
    provisioning_status === "ACTIVE" && listeners[0]?.pool?.members.length > 0;
  await until("Octavia to have n1", async () => (await simulator.loadBalancers()).every(isSettled));

  // berth-ccm is running too, so the calls of berthctl are known by their token.
  const known = new Set(simulator.calls.map(({ token }) => token));
  const { code, json } = await berthctl(["status", "-n", "shop", "-o", "json"], configured());
  const health = { state: "unchecked", backends: 1 };
  const row = (name: string) => ({ name, backend: SERVICES[name], state: "Served", readyEndpoints: 1, health });
  expect(json()).toMatchObject({
    kind: "Status",
    findings: [],
    leaders: [{ state: "Leading", holder: (await cluster.api("GET", LEASE)).spec.holderIdentity }],
    gateways: [{ url: agent.url, state: "Serving", services: 2 }],
    services: ["api", "db", "mail", "web"].map(row),
    sharedAddresses: [{ address: await kube.addressOf("shop/web"), services: ["shop/api", "shop/web"] }],
  });
  expect(code).toBe(0);
  const calls = simulator.calls.filter(({ token, service }) => service !== "keystone" && !known.has(token));
  expect(calls.map(({ method, service }) => `${method} ${service}`)).toEqual(Array(3).fill("GET octavia"));
});

test("a dead leader, gateway and cloud each cost only their own part", async () => {
  await until("a Warning for the stray Node", async () => (await kube.eventsOf("Node", "stray")).length > 0);
  await kube.createNode("lost", { initialized: true, providerID: `openstack:///${randomUUID()}`, ready: false });
  const isWarned = async () =>
    (await kube.eventsOf("Node", "lost")).some(({ source }) => source.component.includes("lifecycle"));
  await until("a Warning for the lost Node", isWarned);
  await ccm.stop("SIGKILL");
  await Promise.all([agent.stop(), installInterfaceAPI(cluster)]);
  await cluster.api("PATCH", LEASE, { spec: { renewTime: "2020-01-01T00:00:00.000000Z" } });
  await cluster.api("POST", POLICIES, {
    apiVersion: "berth-ccm.dev/v1alpha1",
    kind: "InterfacePolicy",
    metadata: { name: "storage" },
    spec: { nodeSelector: {}, interfaces: [{ name: "data", network: { name: "storage" } }] },
  });
  await kube.deleteService("shop/web");
  simulator.fault({ service: "octavia" }, "reset");

  const { code, stdout } = await berthctl(["status", "-o", "yaml"], configured());
  const answer = parse(stdout);
  expect(told(answer)).toEqual([
    "problem Lease NoLeader",
    "problem Node InstanceNotFound",
    "problem Node InstanceNotFound",
    "unknown Octavia Unanswered",
    "unknown Gateway Unanswered",
    "waiting Service Deleting",
    "waiting InterfacePolicy NotObserved",
  ]);
  expect(answer.services.map(({ health }) => health?.state)).toEqual(["unknown", "unknown", "unknown", undefined]);
  expect([code, answer.leaders[0].state]).toEqual([1, "Stale"]);
});

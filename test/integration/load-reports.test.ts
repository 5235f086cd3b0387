import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import pLimit from "p-limit";
import { beforeAll, expect, test } from "vitest";
import { occmAccount } from "../support/accounts.ts";
import { type CCM, ready, startCCM } from "../support/ccm.ts";
import { certificate } from "../support/certificates.ts";
import { defer } from "../support/cleanup.ts";
import { type Cloud, startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { metric } from "../support/nodes.ts";
import { node } from "../support/objects.ts";
import { until } from "../support/process.ts";
import { type Receiver, startReceiver } from "../support/receiver.ts";

const PODS = "/api/v1/namespaces/default/pods";
/** More than a page. */
const SMALL_PODS = 260;

let cluster: Cluster;
let cloud: Cloud;
let ccm: CCM;
let everything: Receiver;
let pool: Receiver;
let unsubscribed: Receiver;

const container = (name: string, cpu: string, rest = {}) => ({
  name,
  image: "app",
  resources: { requests: { cpu } },
  ...rest,
});
const createPod = (name: string, spec: object) => cluster.api("POST", PODS, { metadata: { name }, spec });

function createNode(name: string, options = {}) {
  const made = node(name, { initialized: true, providerID: `elsewhere://${name}`, ...options });
  const allocatable = { cpu: "4", memory: "8Gi", pods: "300" };
  return cluster.api("POST", "/api/v1/nodes", { ...made, status: { ...made.status, allocatable } });
}

const sink = (name: string, { url, secretFile }: Receiver, rest = {}) => ({
  name,
  url,
  secretFile,
  events: ["cluster.load"],
  ...rest,
});

async function startBerth(sinks: object[], options: { env?: Record<string, string>; args?: string[] } = {}) {
  const args = [
    "--controllers=cloud-node",
    "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
    ...(options.args ?? []),
  ];
  const config = { notifications: { loadInterval: "1s", sinks } };
  return ready(await startCCM({ cluster, cloud, config, env: options.env, args }));
}

/** The Node in the latest event that holds it. */
const latest = ({ events }: Receiver, name: string) =>
  events.flatMap(({ data }) => data.nodes).findLast((each) => each.name === name);

const linesWith = ({ output }: CCM, text: string) => output.split("\n").filter((line) => line.includes(text));

async function moreReports({ events }: Receiver) {
  const before = events.length;
  await until("two more reports", () => events.length >= before + 2);
}

/** Answers as metrics-server does: in one page, and with no resource versions. */
async function startMetricsAPI(usages: Record<string, object>) {
  const [group, version] = ["metrics.k8s.io", "v1beta1"];
  const groupVersion = `${group}/${version}`;
  const items = Object.entries(usages).map(([name, usage]) => ({ metadata: { name }, window: "20s", usage }));
  const answers = {
    [`/apis/${groupVersion}`]: { kind: "APIResourceList", apiVersion: "v1", groupVersion, resources: [] },
    [`/apis/${groupVersion}/nodes`]: { kind: "NodeMetricsList", apiVersion: groupVersion, metadata: {}, items },
  };
  const { cert, key } = await (await certificate("CN=ca")).issue("CN=metrics", { use: "serverAuth" });
  const server = createServer({ cert, key }, ({ url = "" }, response) => {
    const answer = answers[url.split("?")[0]];
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = defer(() => server.close().closeAllConnections());
  const service = { namespace: "default", name: "metrics", port: (server.address() as AddressInfo).port };
  await cluster.api("POST", "/api/v1/namespaces/default/services", {
    metadata: { name: service.name },
    spec: { type: "ExternalName", externalName: "127.0.0.1" },
  });
  await cluster.api("POST", "/apis/apiregistration.k8s.io/v1/apiservices", {
    metadata: { name: `${version}.${group}` },
    spec: { group, version, service, insecureSkipTLSVerify: true, groupPriorityMinimum: 100, versionPriority: 100 },
  });
  return stop;
}

beforeAll(async () => {
  [cluster, cloud, everything, pool, unsubscribed] = await Promise.all([
    startCluster(),
    startCloud("simulator"),
    startReceiver(),
    startReceiver(),
    startReceiver(),
  ]);
  const labels = { pool: "batch" };
  await createNode("worker", { labels });
  await createNode("cordoned", { labels, ready: false, spec: { unschedulable: true } });
  await pLimit(8).map(Array(50).keys(), (index) => createNode(`idle-${index}`));

  const nodeName = "worker";
  await createPod("a", {
    nodeName,
    containers: [container("one", "500m"), container("two", "250m")],
    initContainers: [container("init", "1")],
  });
  await createPod("b", {
    nodeName,
    containers: [container("one", "300m")],
    initContainers: [container("sidecar", "100m", { restartPolicy: "Always" })],
  });
  await createPod("unbound", { containers: [container("one", "1")] });
  for (const phase of ["Succeeded", "Failed"]) {
    const { metadata } = await createPod(phase.toLowerCase(), { nodeName, containers: [container("one", "1")] });
    await cluster.api("PATCH", `${PODS}/${metadata.name}/status`, { status: { phase } });
  }
  await cluster.api("POST", "/apis/node.k8s.io/v1/runtimeclasses", {
    metadata: { name: "sandbox" },
    handler: "sandbox",
    overhead: { podFixed: { cpu: "50m", memory: "1Gi" } },
  });
  await createPod("whole", {
    nodeName: "idle-0",
    runtimeClassName: "sandbox",
    resources: { requests: { cpu: "2", memory: "1Gi" }, limits: { memory: "11Gi" } },
    containers: [container("one", "100m")],
  });
  await pLimit(8).map(Array(SMALL_PODS).keys(), (index) =>
    createPod(`small-${index}`, { nodeName: "cordoned", containers: [container("one", "1m")] }),
  );

  ccm = await startBerth([
    sink("everything", everything),
    sink("pool", pool, { nodeSelector: "pool=batch" }),
    sink("unsubscribed", unsubscribed, { events: undefined }),
  ]);
  await moreReports(pool);
});

test("without a metrics API usage is null, the live pods are still counted, and the log says so once", async () => {
  expect(latest(pool, "worker")).toMatchObject({
    providerID: "elsewhere://worker",
    ready: true,
    schedulable: true,
    cpu: { allocatable: 4000, usage: null, usagePercent: null, requests: 1400, requestsPercent: 35, limits: 0 },
    memory: { allocatable: 2 ** 33, usage: null },
  });
  expect(linesWith(ccm, "has no metrics API")).toHaveLength(1);
  expect(await metric(ccm, "berth_load_source_up", "pods")).toBe(1);
  expect(await metric(ccm, "berth_load_source_up", "metrics")).toBe(0);
});

test("pods on every page count, on a Node that is down and cordoned too", () => {
  expect(latest(pool, "cordoned")).toMatchObject({ ready: false, schedulable: false, cpu: { requests: SMALL_PODS } });
});

test("a pod's own resources and its runtime's overhead count", async () => {
  await expect
    .poll(() => latest(everything, "idle-0"))
    .toMatchObject({
      cpu: { requests: 2050, limits: 0 },
      memory: { requests: 2 ** 31, limits: 12 * 2 ** 30, limitsPercent: 150 },
    });
});

test("each subscriber gets its own Nodes, at most 50 in an event, and other sinks get no report", async () => {
  const firstWholeReport = () => {
    const last = everything.events.find(({ data }) => data.part === 2);
    return everything.events
      .filter(({ time }) => time === last?.time)
      .map(({ data }) => [data.part, data.parts, data.nodes.length])
      .sort();
  };
  await expect.poll(firstWholeReport).toEqual([
    [1, 2, 50],
    [2, 2, 2],
  ]);
  expect(new Set(everything.events.map(({ id }) => id)).size).toBe(everything.events.length);
  expect(pool.events[0]).toMatchObject({
    type: "dev.berth-ccm.cluster.load",
    data: { part: 1, parts: 1, nodes: [{ name: "cordoned" }, { name: "worker" }] },
  });
  expect(unsubscribed.events.filter(({ type }) => type.endsWith("cluster.load"))).toEqual([]);
  expect([...everything.invalid, ...pool.invalid]).toEqual([]);
});

test("usage shows while a metrics API serves it, and is null again in an outage", async () => {
  const stop = await startMetricsAPI({ worker: { cpu: "1500000000n", memory: "2097152Ki" } });
  await expect
    .poll(() => latest(pool, "worker"))
    .toMatchObject({
      cpu: { usage: 1500, usagePercent: 37 },
      memory: { usage: 2 ** 31, usagePercent: 25 },
    });
  expect(latest(pool, "cordoned").cpu.usage).toBeNull();
  expect(await metric(ccm, "berth_load_source_up", "metrics")).toBe(1);

  await stop();
  await expect.poll(() => latest(pool, "worker").cpu).toMatchObject({ usage: null, requests: 1400 });
  await moreReports(pool);
  expect(linesWith(ccm, "Cannot read a source of load reports")).toHaveLength(1);
});

test("under OCCM's role each missing right is named once, and one granted later takes effect", async () => {
  await ccm.stop();
  const [{ env, grant }, receiver] = await Promise.all([occmAccount(cluster), startReceiver()]);
  const limited = await startBerth([sink("limited", receiver, { nodeSelector: "pool=batch" })], {
    env,
    args: ["--use-service-account-credentials"],
  });
  await moreReports(receiver);
  expect(latest(receiver, "worker").cpu).toMatchObject({
    allocatable: 4000,
    usage: null,
    requests: null,
    limits: null,
  });
  expect(linesWith(limited, "list on pods")).toHaveLength(1);
  expect(linesWith(limited, "list on nodes.metrics.k8s.io")).toHaveLength(1);

  await grant("pod-lister", [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }]);
  await expect.poll(() => latest(receiver, "worker").cpu.requests).toBe(1400);
});

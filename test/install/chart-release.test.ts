import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import got from "got";
import { beforeAll, expect, it } from "vitest";
import { CHART, helm } from "../../hack/manifests/helm.ts";
import { metricDefinitions, RUNTIME_METRIC } from "../../hack/reference/metrics-definitions.ts";
import { startRecordingAgent } from "../support/agent.ts";
import { gatewayConfig } from "../support/ccm.ts";
import { passedArgs, render } from "../support/chart.ts";
import { startCloud } from "../support/cloud.ts";
import { startCluster } from "../support/cluster.ts";
import { objects } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { freePort, startProgram, tempDir } from "../support/process.ts";

const CORE = "/api/v1/namespaces/berth";
const CONTROL_PLANE = { "node-role.kubernetes.io/control-plane": "" };
const on = { enabled: true };

let cluster, kube, cloud, agent, values;

const inCluster = (args: string[], given?: object) =>
  helm([...args, `--kubeconfig=${cluster.kubeconfig}`, "--namespace=berth"], given);
const deployment = async () => (await cluster.api("GET", "/apis/apps/v1/namespaces/berth/deployments/berth-ccm")).spec;
const crds = async () => (await cluster.api("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")).items;
const tokenOf = async (account: string): Promise<string> =>
  (await cluster.api("POST", `${CORE}/serviceaccounts/${account}/token`, { spec: {} })).status.token;

async function mayDeleteNodes() {
  const spec = {
    user: "system:serviceaccount:berth:berth-ccm",
    resourceAttributes: { verb: "delete", resource: "nodes" },
  };
  return (await cluster.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
}

/** Does the kubelet's part, with a temporary folder for /etc/berth. */
async function startPod({ containers: [container], volumes, serviceAccountName }) {
  const [folder, account] = [tempDir(), tempDir()];
  const [{ mountPath }] = container.volumeMounts;
  for (const { secret } of volumes[0].projected.sources) {
    for (const [name, content] of Object.entries<string>(
      (await cluster.api("GET", `${CORE}/secrets/${secret.name}`)).data,
    ))
      writeFileSync(join(folder, name), Buffer.from(content, "base64").toString().replaceAll(mountPath, folder));
  }
  cpSync(cluster.inClusterEnv.BERTH_SERVICE_ACCOUNT_DIR, account, { recursive: true });
  writeFileSync(join(account, "token"), await tokenOf(serviceAccountName));
  const args = passedArgs(container).map((arg) => arg.replace(mountPath, folder));
  return startProgram(container.command[0], args, {
    env: { ...cluster.inClusterEnv, BERTH_SERVICE_ACCOUNT_DIR: account },
  });
}

const get = (url: string, headers = {}) =>
  got(url, { headers, https: { rejectUnauthorized: false }, throwHttpErrors: false, retry: { limit: 0 } });

/** The reference is read from the source, so a real scrape checks that reading. */
function expectInReference(scrape: string) {
  const served = [...scrape.matchAll(/^# HELP (\S+) (.*)\n# TYPE \S+ (\S+)$/gm)]
    .map(([, name, help, type]) => ({ name, help, type }))
    .filter(({ name }) => !RUNTIME_METRIC.test(name));
  expect(served).not.toEqual([]);
  const known = metricDefinitions();
  expect(served.map(({ name }) => known.find((metric) => metric.name === name))).toMatchObject(served);
}

beforeAll(async () => {
  [cluster, cloud, agent] = await Promise.all([startCluster(), startCloud("simulator"), startRecordingAgent()]);
  kube = objects(cluster);
  // The plain roles would hide a right that the chart lacks.
  await cluster.kubectl("delete", "--wait=false", "-f", repository("manifests/rbac.yaml"));
  await kube.createNamespace("berth");
  await cluster.api("POST", `${CORE}/secrets`, {
    metadata: { name: "cloud-config" },
    stringData: { "cloud.conf": cloud.cloudConf(), "gateway-secret": readFileSync(agent.secretFile, "utf8") },
  });
  await kube.createNode("first", { labels: CONTROL_PLANE });
  const config = gatewayConfig(cloud, [agent], { secretFile: "/etc/berth/gateway-secret" });
  values = { clusterID: "released", config, securePort: { port: await freePort() } };
});

it("installs one replica on a lone control-plane Node, and no CRD", async () => {
  const notes = await inCluster(["install", "berth", CHART], values);
  expect(notes).toContain("Only 1 of 2 replicas");
  expect(notes).toContain(`WARNING: this cluster's own ID is ${(await kube.getService("kubernetes")).metadata.uid}`);
  expect(notes).not.toContain("wait for the Secret");
  expect(await deployment()).toMatchObject({ replicas: 1 });
  expect(await crds()).toEqual([]);
  await expect.poll(mayDeleteNodes).toBe(true);
});

it("runs as released: passes its probes, initialises a Node, serves a Service and can be scraped", async () => {
  const { providerID } = await cloud.createServer("first");
  const { spec } = (await deployment()).template;
  const ccm = await startPod(spec);
  const { startupProbe, livenessProbe, readinessProbe, ports } = spec.containers[0];
  for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
    const url = `${httpGet.scheme}://${httpGet.host}:${httpGet.port}${httpGet.path}`;
    await expect.poll(async () => (await get(url)).statusCode).toBe(200);
  }
  await expect.poll(() => kube.initializedNode("first")).toMatchObject({ spec: { providerID } });
  await kube.createService("web");
  await expect.poll(() => kube.addressOf("web")).toBeDefined();
  expect(await cloud.floatingIPs()).toMatchObject([{ floating_ip_address: await kube.addressOf("web") }]);
  expect(Object.keys(agent.table().services)).toEqual(["default/web"]);

  // The operator's CRDs are not here, so all but the ServiceMonitor is applied, and the test does what that says.
  const { all, one, pod } = await render({ ...values, monitoring: { serviceMonitor: on } }, "berth");
  const scraper = all.filter(({ kind, metadata }) => kind === "Service" || metadata.name === "berth-scraper");
  const file = join(tempDir(), "scraper.json");
  writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items: scraper }));
  await cluster.kubectl("create", "--validate=strict", "-f", file);
  const { selector, endpoints } = one("ServiceMonitor").spec;
  const [{ scheme, path, port, authorization }] = endpoints;
  expect(one("Service")).toMatchObject({
    metadata: { labels: selector.matchLabels },
    spec: { selector: pod.metadata.labels, ports: [{ name: port, targetPort: ports[0].name }] },
  });
  expect(pod.spec.containers[0].args).toContain("--bind-address=0.0.0.0");
  const { annotations } = one("Secret", authorization.credentials.name).metadata;
  const headers = { authorization: `Bearer ${await tokenOf(annotations["kubernetes.io/service-account.name"])}` };
  const base = `${scheme}://127.0.0.1:${ports[0].containerPort}`;
  await expect.poll(async () => (await get(base + path, headers)).body).toMatch(/^berth_agent_up.* 1$/m);
  expect([(await get(base + path)).statusCode, (await get(`${base}/configz`, headers)).statusCode]).toEqual([403, 403]);

  expectInReference((await get(base + path, headers)).body);
  expectInReference((await get(`${agent.url}/metrics`)).body);

  expect(await ccm.stop()).toEqual({ code: 0, signal: null });
  expect(ccm.output).not.toMatch(/forbidden|lacks a right/i);
});

it("upgrades: a second replica, a restart for the new configuration, fewer rights, the CRDs and the agent", async () => {
  const before = (await deployment()).template.metadata.annotations;
  await kube.createNode("second", { labels: CONTROL_PLANE });
  await kube.createNode("worker");
  const config = { ...values.config, nodeLifecycle: { deleteNodes: false } };
  const more = { ...values, config, replicas: 3, interfaces: on, podIPs: on, nodeAgent: on };
  expect(await inCluster(["upgrade", "berth", CHART], more)).toContain("It does not delete Nodes");

  const { replicas, strategy, template } = await deployment();
  expect([replicas, strategy.rollingUpdate]).toEqual([2, { maxSurge: 0, maxUnavailable: 1 }]);
  expect(template.metadata.annotations).not.toEqual(before);
  await expect.poll(mayDeleteNodes).toBe(false);
  expect(await crds()).toHaveLength(3);
  const agents = await cluster.api("GET", "/apis/apps/v1/namespaces/berth/daemonsets/berth-node");
  for (const { spec } of [template, agents.spec.template])
    await cluster.api("POST", `${CORE}/pods?dryRun=All`, { metadata: { name: "admitted" }, spec });
});

it("keeps the CRDs and the credentials through an uninstall, and a new release leaves the CRDs idle", async () => {
  await inCluster(["uninstall", "berth"]);
  await expect(deployment()).rejects.toMatchObject({ status: 404 });
  expect((await crds()).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined, undefined, undefined]);
  await cluster.api("GET", `${CORE}/secrets/cloud-config`);
  expect((await render()).pod.spec.containers[0].args).toContain("--controllers=*,-interfaces,-ippool");
});

import { dirname } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { ready, startCCM } from "../support/ccm.ts";
import { startCloud } from "../support/cloud.ts";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { objects, UNINITIALIZED } from "../support/objects.ts";
import { repository } from "../support/paths.ts";
import { startProgram, tempFile } from "../support/process.ts";

let cluster: Cluster;
let template;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.kubectl("apply", "--server-side", "--validate=strict", "-f", repository("manifests"));
  ({ template } = (await cluster.api("GET", "/apis/apps/v1/namespaces/kube-system/deployments/berth-ccm")).spec);
});

test("the API server admits the Deployment's Pod, which tolerates a new control-plane Node", async () => {
  const pod = await cluster.api("POST", "/api/v1/namespaces/kube-system/pods?dryRun=All", {
    metadata: { name: "berth-ccm" },
    spec: template.spec,
  });
  expect(pod.spec).toMatchObject({ hostNetwork: true, dnsPolicy: "Default", serviceAccountName: "berth-ccm" });
  for (const key of [UNINITIALIZED, "node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready"]) {
    expect(pod.spec.tolerations).toContainEqual({ key, operator: "Exists", effect: "NoSchedule" });
  }
});

test("but for the host's network, the Pod meets the restricted Pod Security Standard", async () => {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await cluster.api("POST", "/api/v1/namespaces", { metadata: { name: "restricted", labels } });
  const admit = (spec) =>
    cluster.api("POST", "/api/v1/namespaces/restricted/pods?dryRun=All", { metadata: { name: "berth-ccm" }, spec });
  const probes = { startupProbe: undefined, livenessProbe: undefined, readinessProbe: undefined };
  const container = { ...template.spec.containers[0], ...probes };

  await expect(admit(template.spec)).rejects.toMatchObject({ status: 403 });
  await expect(admit({ ...template.spec, hostNetwork: false, containers: [container] })).resolves.toBeDefined();
});

test("berth-ccm refuses the Deployment's placeholder for the cluster's ID, and says what belongs there", async () => {
  const { command, args } = template.spec.containers[0];
  const ccm = startProgram(command[0], args, { env: cluster.inClusterEnv });
  expect((await ccm.exited).code).toBe(2);
  expect(ccm.output).toMatch(/--cluster-id: expected .*kubectl -n default get service kubernetes/);
});

test("with the Deployment's arguments and an ID, berth-ccm passes its probes and initialises a Node", async () => {
  const { args, volumeMounts, startupProbe, livenessProbe } = template.spec.containers[0];
  const cloud = await startCloud("simulator");
  const secret = dirname(tempFile("cloud.conf", cloud.cloudConf()));
  const mounted = args.map((arg) => arg.replace(volumeMounts[0].mountPath, secret));
  const filled = [...mounted.filter((arg) => !/^--(cluster-id|secure-port)=/.test(arg)), "--cluster-id=plain"];
  const ccm = await ready(await startCCM({ cluster, args: filled, leaderElect: true }));
  for (const { httpGet } of [startupProbe, livenessProbe]) expect((await ccm.get(httpGet.path)).statusCode).toBe(200);

  const kube = objects(cluster);
  const { providerID } = await cloud.createServer("first");
  await kube.createNode("first");
  await expect.poll(() => kube.initializedNode("first")).toMatchObject({ spec: { providerID } });
});

test("the Deployment probes the port on which its command listens by default", async () => {
  const { command, ports, startupProbe, livenessProbe } = template.spec.containers[0];
  const help = startProgram(command[0], ["--help"]);
  await help.exited;
  const port = Number(/--secure-port.*?default:? (\d+)/s.exec(help.stdout)?.[1]);
  expect([ports[0].containerPort, startupProbe.httpGet.port, livenessProbe.httpGet.port]).toEqual([port, port, port]);
});

const lease = { group: "coordination.k8s.io", resource: "leases", namespace: "kube-system" };

test.each([
  [true, { verb: "delete", resource: "nodes" }],
  [true, { verb: "patch", resource: "services", subresource: "status" }],
  [true, { verb: "update", ...lease, name: "cloud-controller-manager" }],
  [true, { verb: "update", ...lease, name: "berth-lbaas" }],
  [false, { verb: "update", ...lease, name: "kube-scheduler" }],
  [false, { verb: "create", ...lease, namespace: "kube-node-lease" }],
  [false, { verb: "get", resource: "secrets", namespace: "kube-system" }],
  [false, { verb: "create", resource: "pods" }],
  [false, { verb: "create", resource: "nodes" }],
  [false, { verb: "delete", resource: "services" }],
])("the shipped role answers %s to %j", async (allowed, request) => {
  expect(await cluster.berthMay(request)).toBe(allowed);
});

import { beforeAll, expect, test } from "vitest";
import { type Cluster, startCluster } from "../support/cluster.ts";
import { UNINITIALIZED } from "../support/objects.ts";
import { repository } from "../support/paths.ts";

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
  const { startupProbe: _startup, livenessProbe: _liveness, ...container } = template.spec.containers[0];

  await expect(admit(template.spec)).rejects.toMatchObject({ status: 403 });
  await expect(admit({ ...template.spec, hostNetwork: false, containers: [container] })).resolves.toBeDefined();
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

import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../../test/support/cluster.ts";
import { node } from "../../test/support/objects.ts";
import type { BootedServer } from "./servers.ts";

/** A kubelet's defaults: how often it reports a status that has not changed, and the most images that it lists. */
export const REPORT_PERIOD_MS = 300_000;
const MOST_IMAGES = 50;

const CONDITIONS = [
  ["MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"],
  ["DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"],
  ["PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"],
  ["Ready", "True", "KubeletReady", "kubelet is posting ready status"],
];

const IMAGES = Array.from({ length: MOST_IMAGES }, (_, index) => {
  const repository = `images.example.test/platform/workload-${index}`;
  const digest = createHash("sha256").update(repository).digest("hex");
  return { names: [`${repository}@sha256:${digest}`, `${repository}:v1.${index}.0`], sizeBytes: 90_000_000 - index };
});

const RESOURCES = {
  cpu: "8",
  "ephemeral-storage": "101430960Ki",
  "hugepages-1Gi": "0",
  "hugepages-2Mi": "0",
  memory: "32863412Ki",
  pods: "110",
};

const twins = (key: string, value: string) => ({
  [`kubernetes.io/${key}`]: value,
  [`beta.kubernetes.io/${key}`]: value,
});

/** A Node as its kubelet registers it: tainted, without a providerID, and with no images yet. */
export function registeringNode({ name, address }: BootedServer) {
  const labels = { "kubernetes.io/hostname": name, ...twins("arch", "amd64"), ...twins("os", "linux") };
  const annotations = {
    "alpha.kubernetes.io/provided-node-ip": address,
    "volumes.kubernetes.io/controller-managed-attach-detach": "true",
  };
  const now = new Date().toISOString();
  const times = { lastHeartbeatTime: now, lastTransitionTime: now };
  const status = {
    capacity: RESOURCES,
    allocatable: RESOURCES,
    conditions: CONDITIONS.map(([type, status, reason, message]) => ({ type, status, reason, message, ...times })),
    daemonEndpoints: { kubeletEndpoint: { Port: 10_250 } },
    nodeInfo: {
      machineID: randomUUID().replaceAll("-", ""),
      systemUUID: randomUUID(),
      bootID: randomUUID(),
      kernelVersion: "6.1.0-28-cloud-amd64",
      osImage: "Debian GNU/Linux 12 (bookworm)",
      containerRuntimeVersion: "containerd://2.1.4",
      kubeletVersion: "v1.34.3",
      operatingSystem: "linux",
      architecture: "amd64",
    },
  };
  return { ...node(name, { labels, annotations }), status };
}

/** The same Node after long service: initialised, and with as many images as a kubelet lists. */
export function workingNode(server: BootedServer) {
  const { name, providerID, address } = server;
  const { metadata, status, ...rest } = registeringNode(server);
  const labels = {
    ...metadata.labels,
    "node.kubernetes.io/instance-type": "m1.small",
    "beta.kubernetes.io/instance-type": "m1.small",
    "topology.kubernetes.io/zone": "az1",
    "failure-domain.beta.kubernetes.io/zone": "az1",
    "topology.kubernetes.io/region": "RegionOne",
    "failure-domain.beta.kubernetes.io/region": "RegionOne",
    "topology.cinder.csi.openstack.org/zone": "az1",
  };
  const annotations = {
    ...metadata.annotations,
    "node.alpha.kubernetes.io/ttl": "60",
    "csi.volume.kubernetes.io/nodeid": JSON.stringify({ "cinder.csi.openstack.org": providerID.slice(-36) }),
  };
  return {
    ...rest,
    metadata: { name, labels, annotations },
    spec: { providerID },
    status: { ...status, addresses: [{ type: "InternalIP", address }], images: IMAGES },
  };
}

/** Sends status reports, evenly, at the rate of these Nodes' kubelets. Resolves when the time is up. */
export async function reportStatus({ api }: Cluster, names: readonly string[], ms: number) {
  const began = performance.now();
  const first = Math.floor(Math.random() * names.length);
  const gapMs = REPORT_PERIOD_MS / names.length;
  const reports: Promise<unknown>[] = [];
  for (let index = 0; index * gapMs < ms; index++) {
    const lastHeartbeatTime = new Date().toISOString();
    const status = { conditions: CONDITIONS.map(([type]) => ({ type, lastHeartbeatTime })) };
    const path = `/api/v1/nodes/${names[(first + index) % names.length]}/status`;
    const report = api("PATCH", path, { status }, "application/strategic-merge-patch+json");
    // A failure is thrown below.
    report.catch(() => {});
    reports.push(report);
    await sleep(began + Math.min((index + 1) * gapMs, ms) - performance.now());
  }
  await Promise.all(reports);
}

import type { Cluster } from "./cluster.ts";

interface Target {
  readonly ip: string;
  /** The name of its pod. */
  readonly pod?: string;
  readonly node?: string;
  readonly conditions?: object;
}

interface SliceOptions {
  readonly namespace?: string;
  /** Tells a Service's slices apart. */
  readonly part?: string;
  readonly ports?: readonly object[];
}

export const DRAINING = { ready: false, serving: true, terminating: true };

/** Writes what a kubelet and kube-controller-manager would. Each `put` creates or replaces. */
export function workloads({ api }: Pick<Cluster, "api">) {
  const put = (apiVersion: string, kind: string, plural: string, { metadata, ...rest }) => {
    const group = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const path = `${group}/namespaces/${metadata.namespace}/${plural}/${metadata.name}?fieldManager=test&force=true`;
    return api("PATCH", path, { apiVersion, kind, metadata, ...rest }, "application/apply-patch+yaml");
  };
  return {
    putSlice(service: string, targets: readonly Target[], options: SliceOptions = {}) {
      const { namespace = "default", part = "a", ports = [{ name: "p0", port: 8080 }] } = options;
      return put("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", {
        metadata: { namespace, name: `${service}-${part}`, labels: { "kubernetes.io/service-name": service } },
        addressType: targets[0]?.ip.includes(":") ? "IPv6" : "IPv4",
        ports,
        endpoints: targets.map(({ ip, pod, node, conditions }) => ({
          addresses: [ip],
          conditions,
          nodeName: node,
          targetRef: pod && { kind: "Pod", namespace, name: pod },
        })),
      });
    },
    putEndpoints: (name: string, ips: readonly string[], namespace = "default") =>
      put("v1", "Endpoints", "endpoints", {
        metadata: { namespace, name },
        subsets: [{ addresses: ips.map((ip) => ({ ip })), ports: [{ name: "p0", port: 8080 }] }],
      }),
    putPolicy: (namespace: string, name: string, spec: object) =>
      put("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", { metadata: { namespace, name }, spec }),
    async putPod(namespace: string, name: string, ip: string, { labels = {}, ports = [] as object[] } = {}) {
      const spec = { containers: [{ name: "main", image: "none", ports }] };
      await put("v1", "Pod", "pods", { metadata: { namespace, name, labels }, spec });
      const status = { podIP: ip, podIPs: [{ ip }] };
      await api("PATCH", `/api/v1/namespaces/${namespace}/pods/${name}/status`, { status });
    },
  };
}

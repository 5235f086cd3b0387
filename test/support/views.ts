import type { LoadBalancedService } from "../../pkg/cloudprovider/loadbalancer.ts";

/** A Service as a back end sees it, on these TCP ports. */
export function serviceView(key: string, ports = [80], fields: Partial<LoadBalancedService> = {}): LoadBalancedService {
  const [namespace, name] = key.split("/");
  return {
    key,
    namespace,
    name,
    uid: `uid-${key}`,
    annotations: {},
    ports: ports.map((port) => ({ name: `p${port}`, protocol: "TCP", port, nodePort: 30_000 + port })),
    families: ["IPv4"],
    clientIPAffinity: false,
    externalTrafficPolicy: "Cluster",
    clusterIPs: ["10.96.0.10"],
    ingress: [],
    leaving: false,
    ...fields,
  };
}

import type { BackendNode, LoadBalancedService, Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Node, Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { canonicalAddress, canonicalCIDR } from "../../net/address.ts";
import { isLeaving } from "./claim.ts";
import { recordOf } from "./record.ts";

const SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges";
const EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers";
const DEFAULT_AFFINITY_SECONDS = 10_800;
/** The spellings of false that Kubernetes reads in that label. */
const NOT_EXCLUDED = new Set(["false", "False", "FALSE", "f", "F", "0"]);

/** A Service as the back ends see it. */
export function serviceView(service: Service): LoadBalancedService {
  const { metadata, spec, status } = service;
  const record = recordOf(service);
  const affinitySeconds = spec.sessionAffinityConfig?.clientIP?.timeoutSeconds;
  return {
    key: keyOf(service),
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    uid: metadata.uid,
    annotations: metadata.annotations ?? {},
    ports: (spec.ports ?? []).map(({ name = "", protocol, port, nodePort }) => ({ name, protocol, port, nodePort })),
    families: spec.ipFamilies ?? ["IPv4"],
    sourceRanges: writtenRanges(service)?.flatMap((range) => canonicalCIDR(range) ?? []),
    requestedAddress: spec.loadBalancerIP || undefined,
    clientIPAffinity: spec.sessionAffinity === "ClientIP",
    affinityTimeoutSeconds: affinitySeconds === DEFAULT_AFFINITY_SECONDS ? undefined : affinitySeconds,
    externalTrafficPolicy: spec.externalTrafficPolicy ?? "Cluster",
    healthCheckNodePort: spec.healthCheckNodePort || undefined,
    clusterIPs: (spec.clusterIPs ?? []).flatMap((address) => canonicalAddress(address) ?? []),
    ingress: status.loadBalancer?.ingress ?? [],
    leaving: isLeaving(service),
    backend: record?.backend,
    movingFrom: record?.from,
  };
}

/** What `serviceView` had to leave out. Kubernetes lets through a few ambiguous spellings, such as leading zeros. */
export function viewWarnings(service: Service): Notice[] {
  return (writtenRanges(service) ?? [])
    .filter((range) => canonicalCIDR(range) === undefined)
    .map((range) => ({
      reason: "InvalidSourceRange",
      message: `the source range ${JSON.stringify(range)} admits nobody; write it as a CIDR such as 192.0.2.0/24`,
    }));
}

function writtenRanges({ metadata, spec }: Service): string[] | undefined {
  const annotated = metadata.annotations?.[SOURCE_RANGES]?.trim();
  const ranges = spec.loadBalancerSourceRanges?.length
    ? spec.loadBalancerSourceRanges
    : annotated && annotated.split(",");
  return ranges ? ranges.map((range) => range.trim()) : undefined;
}

/** A Node as the back ends see it, or undefined if it is to get no traffic. */
export function nodeView({ metadata, spec, status }: Node): BackendNode | undefined {
  const excluded = metadata.labels?.[EXCLUDED];
  if (excluded !== undefined && !NOT_EXCLUDED.has(excluded)) return undefined;
  if (metadata.deletionTimestamp !== undefined) return undefined;
  if (spec.taints?.some(({ key }) => key === "ToBeDeletedByClusterAutoscaler")) return undefined;
  return {
    name: metadata.name,
    providerID: spec.providerID,
    labels: metadata.labels ?? {},
    ready: status.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false,
    addresses: status.addresses ?? [],
  };
}

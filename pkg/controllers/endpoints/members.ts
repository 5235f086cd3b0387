import type { ServiceEndpoint } from "../../cloudprovider/endpoints.ts";
import type { EndpointPort, EndpointSlice, Endpoints, TargetRef } from "../../kube/backends.ts";
import { canonicalAddress } from "../../net/address.ts";

/** An endpoint, and the pod that it is said to be. */
export interface Member extends ServiceEndpoint {
  readonly pod?: { readonly namespace: string; readonly name: string; readonly uid?: string | undefined } | undefined;
}

/** Those that are ready, or still serve while they terminate. Host names are left out. */
export function sliceMembers(slice: EndpointSlice): Member[] {
  const ports = byName(slice.ports ?? []);
  return (slice.endpoints ?? []).flatMap(({ addresses: [first = ""], conditions = {}, nodeName, targetRef }) => {
    const { ready = true, serving = true, terminating = false } = conditions;
    // Kubernetes gives no meaning to an endpoint's further addresses.
    const address = canonicalAddress(first);
    if (address === undefined || !(ready || (serving && terminating))) return [];
    return { address, nodeName, draining: !ready, ports, pod: podOf(targetRef, slice.metadata.namespace) };
  });
}

export function endpointsMembers({ metadata, subsets = [] }: Endpoints): Member[] {
  return subsets.flatMap((subset) => {
    const ports = byName(subset.ports ?? []);
    return (subset.addresses ?? []).flatMap(({ ip, nodeName, targetRef }) => {
      const address = canonicalAddress(ip);
      return address ? { address, nodeName, draining: false, ports, pod: podOf(targetRef, metadata.namespace) } : [];
    });
  });
}

/** The API server does not check the numbers in a slice, and one bad number would cost the Service all its updates. */
const byName = (ports: readonly EndpointPort[]): Map<string, number> =>
  new Map(ports.flatMap(({ name = "", port = 0 }) => (port > 0 && port <= 65_535 ? [[name, port] as const] : [])));

function podOf({ kind, namespace, name, uid }: TargetRef = {}, home = ""): Member["pod"] {
  return kind === "Pod" && name ? { namespace: namespace || home, name, uid } : undefined;
}

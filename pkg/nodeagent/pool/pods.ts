import type { KubeObject } from "../../kube/objects.ts";
import { keyOf, type Resource } from "../../kube/resources.ts";
import type { Sightings } from "./ledger.ts";

export interface NodePod extends KubeObject {
  readonly spec: { readonly hostNetwork?: boolean };
  readonly status?: { readonly phase?: string; readonly podIPs?: readonly { readonly ip: string }[] };
}

export const podsOn = (nodeName: string): Resource<NodePod> => ({
  apiVersion: "v1",
  kind: "Pod",
  plural: "pods",
  only: { fieldSelector: `spec.nodeName=${nodeName}` },
  trim: ({ apiVersion, kind, metadata: { name, namespace, uid, resourceVersion }, spec, status }) => ({
    apiVersion,
    kind,
    metadata: { name, namespace, uid, resourceVersion },
    spec: { hostNetwork: spec.hostNetwork },
    status: { phase: status?.phase, podIPs: status?.podIPs },
  }),
});

/** The pods that have an address of their own, or will ask for one. */
export interface Census extends Pick<Sightings, "reported"> {
  readonly count: number;
}

/** A pod that is being deleted still counts: it keeps its address for its grace period. */
export function censusOf(pods: Iterable<NodePod>): Census {
  const live = [...pods].filter(
    ({ spec, status }) => !spec.hostNetwork && status?.phase !== "Succeeded" && status?.phase !== "Failed",
  );
  const reported = live.flatMap((pod) =>
    (pod.status?.podIPs ?? []).map(({ ip }) => ({ address: ip, pod: keyOf(pod) })),
  );
  return { count: live.length, reported };
}

/** The kinds that say what stands behind a Service. A large cluster has many of each, so little of them is kept. */

import type { KubeObject, ServicePort } from "./objects.ts";
import type { Resource } from "./resources.ts";

export const SERVICE_NAME = "kubernetes.io/service-name";
const NOT_HEADLESS = "!service.kubernetes.io/headless";

type Protocol = ServicePort["protocol"];

export interface TargetRef {
  readonly kind?: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly uid?: string;
}

export interface EndpointPort {
  readonly name?: string;
  readonly port?: number;
}

export interface EndpointSlice extends KubeObject {
  readonly endpoints?:
    | readonly {
        readonly addresses: readonly string[];
        readonly conditions?: { readonly ready?: boolean; readonly serving?: boolean; readonly terminating?: boolean };
        readonly nodeName?: string;
        readonly targetRef?: TargetRef;
      }[]
    | null;
  readonly ports?: readonly EndpointPort[] | null;
}

export interface Endpoints extends KubeObject {
  readonly subsets?: readonly {
    readonly addresses?: readonly { readonly ip: string; readonly nodeName?: string; readonly targetRef?: TargetRef }[];
    readonly ports?: readonly EndpointPort[];
  }[];
}

interface Container {
  readonly restartPolicy?: string;
  readonly ports?: readonly { readonly name?: string; readonly protocol: Protocol; readonly containerPort: number }[];
}

export interface Pod extends KubeObject {
  readonly spec: {
    readonly hostNetwork?: boolean;
    /** Once trimmed: one entry, with the named ports of every container and sidecar. */
    readonly containers: readonly Container[];
    readonly initContainers?: readonly Container[];
  };
  readonly status: { readonly podIPs?: readonly { readonly ip: string }[] };
}

export interface LabelSelector {
  readonly matchLabels?: Readonly<Record<string, string>>;
  readonly matchExpressions?: readonly {
    readonly key: string;
    readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist";
    readonly values?: readonly string[];
  }[];
}

export interface IPBlock {
  readonly cidr: string;
  readonly except?: readonly string[];
}

export interface PolicyPort {
  readonly protocol?: Protocol;
  readonly port?: number | string;
  readonly endPort?: number;
}

export interface NetworkPolicy extends KubeObject {
  readonly spec: {
    readonly podSelector?: LabelSelector;
    readonly policyTypes?: readonly ("Ingress" | "Egress")[];
    readonly ingress?: readonly {
      readonly from?: readonly { readonly ipBlock?: IPBlock }[];
      readonly ports?: readonly PolicyPort[];
    }[];
  };
}

function identity({ apiVersion, kind, metadata }: KubeObject, labels?: Readonly<Record<string, string>>): KubeObject {
  const { name, namespace, uid, resourceVersion } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, uid, resourceVersion, labels } };
}

export const endpointSlices: Resource<EndpointSlice> = {
  apiVersion: "discovery.k8s.io/v1",
  kind: "EndpointSlice",
  plural: "endpointslices",
  only: { labelSelector: `${SERVICE_NAME},${NOT_HEADLESS}` },
  trim: (slice) => ({
    ...identity(slice, { [SERVICE_NAME]: slice.metadata.labels?.[SERVICE_NAME] ?? "" }),
    endpoints: slice.endpoints?.map(({ addresses, conditions, nodeName, targetRef }) => ({
      addresses,
      conditions,
      nodeName,
      targetRef,
    })),
    ports: slice.ports?.map(({ name, port }) => ({ name, port })),
  }),
};

export const endpoints: Resource<Endpoints> = {
  apiVersion: "v1",
  kind: "Endpoints",
  plural: "endpoints",
  only: { labelSelector: NOT_HEADLESS },
  trim: (object) => ({
    ...identity(object),
    subsets: object.subsets?.map(({ addresses, ports }) => ({ addresses, ports })),
  }),
};

export const pods: Resource<Pod> = {
  apiVersion: "v1",
  kind: "Pod",
  plural: "pods",
  // A pod that has ended still shows its address, which may be another pod's by now.
  only: { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" },
  trim(pod) {
    const { hostNetwork, containers, initContainers = [] } = pod.spec;
    const running = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === "Always")];
    const ports = running.flatMap(({ ports = [] }) => ports.filter(({ name }) => name));
    return {
      ...identity(pod, pod.metadata.labels),
      spec: { hostNetwork, containers: [{ ports }] },
      status: { podIPs: pod.status.podIPs },
    };
  },
};

export const networkPolicies: Resource<NetworkPolicy> = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  trim(policy) {
    const { podSelector, policyTypes, ingress } = policy.spec;
    return { ...identity(policy), spec: { podSelector, policyTypes, ingress } };
  },
};

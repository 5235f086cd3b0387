import type { ApiObject, ClusterState } from "./state.ts";

export interface ServicePort {
  readonly protocol?: string;
  readonly port: number;
  readonly nodePort?: number;
}

export interface Service extends ApiObject {
  readonly spec?: {
    readonly type?: string;
    readonly ports?: readonly ServicePort[];
    readonly ipFamilies?: readonly string[];
    readonly loadBalancerIP?: string;
    readonly loadBalancerClass?: string;
  };
  readonly status?: { readonly loadBalancer?: { readonly ingress?: readonly { readonly ip?: string }[] } };
}

export interface Node extends ApiObject {
  readonly spec?: {
    readonly providerID?: string;
    readonly podCIDRs?: readonly string[];
    readonly taints?: readonly { readonly key: string }[];
  };
  readonly status?: {
    readonly addresses?: readonly { readonly address: string }[];
    readonly conditions?: readonly { readonly type: string; readonly status: string }[];
  };
}

export interface InterfaceSet extends ApiObject {
  readonly spec?: {
    readonly interfaces?: readonly {
      readonly portID: string;
      readonly state: string;
      readonly deletionPolicy: string;
    }[];
  };
}

const ofKind = ({ objects }: ClusterState, kind: string) => objects.filter((object) => object.kind === kind);

export const servicesIn = (cluster: ClusterState): Service[] => ofKind(cluster, "Service");
export const nodesIn = (cluster: ClusterState): Node[] => ofKind(cluster, "Node");
export const setsIn = (cluster: ClusterState): InterfaceSet[] => ofKind(cluster, "NodeInterfaceSet");

export const nameOf = ({ kind, metadata }: ApiObject): string =>
  [kind, metadata.namespace, metadata.name].filter(Boolean).join("/");

export const annotation = ({ metadata }: ApiObject, key: string): string | undefined => metadata.annotations?.[key];

export const isDeleting = ({ metadata }: ApiObject): boolean => metadata.deletionTimestamp !== undefined;

/** The same object in another list. One that was deleted and made again is not the same. */
export const sameIn = <T extends ApiObject>(objects: readonly T[], { metadata }: ApiObject): T | undefined =>
  objects.find((object) => object.metadata.uid === metadata.uid);

export const isBerthFinalizer = (finalizer: string): boolean =>
  finalizer === "service.kubernetes.io/load-balancer-cleanup" || finalizer.startsWith("berth-ccm.dev/");

export const isUnmanaged = ({ metadata }: Node): boolean =>
  (metadata.labels?.["berth-ccm.dev/unmanaged"] ?? "false") !== "false";

export const LBAAS_PORT = "cah-loadbalancer.k8s.cloudandheat.com/inbound-port";

export function wantsAddress(service: Service): boolean {
  const optedOut =
    annotation(service, "cah-loadbalancer.k8s.cloudandheat.com/managed") === "false" &&
    annotation(service, "berth-ccm.dev/backend") === undefined;
  return service.spec?.type === "LoadBalancer" && !isDeleting(service) && !optedOut;
}

/** The addresses that clients are given. Behind a host name, it is the one in OCCM's annotation. */
export function publishedBy(service: Service): string[] {
  const ingress = service.status?.loadBalancer?.ingress ?? [];
  const shown = ingress.flatMap(({ ip }) => ip ?? []);
  const hidden = annotation(service, "loadbalancer.openstack.org/load-balancer-address");
  return shown.length === 0 && ingress.length > 0 && hidden ? [hidden] : shown;
}

/** Such as `TCP/80`. */
export const portName = ({ protocol = "TCP", port }: ServicePort): string => `${protocol}/${port}`;

export const portsOf = (service: Service): string[] => (service.spec?.ports ?? []).map(portName);

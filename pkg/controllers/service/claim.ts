import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Service } from "../../kube/objects.ts";
import { isRecorded, recordOf, SERVED_BY, type ServedBy } from "./record.ts";

export const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
/** Set by users. */
export const BACKEND = "berth-ccm.dev/backend";
/** With `false`, users keep ch-k8s-lbaas away from a Service that something else serves. */
const LBAAS_MANAGED = "cah-loadbalancer.k8s.cloudandheat.com/managed";
const GATEWAY = "gateway";

const BACKENDS_BY_CLASS = new Map([
  ["berth-ccm.dev/gateway", GATEWAY],
  ["berth-ccm.dev/octavia", "octavia"],
]);

export interface Setting {
  readonly clusterID: string;
  readonly defaultBackend: string;
  /** The back ends that are configured. */
  readonly backends: readonly string[];
}

/** What berth is to do about a Service. */
export type Claim =
  | { readonly kind: "none" }
  | { readonly kind: "serve"; readonly backend: string }
  /** `begun`: the move is recorded, so `backend` may already hold something. */
  | { readonly kind: "move"; readonly backend: string; readonly from: string; readonly begun: boolean }
  | { readonly kind: "release"; readonly backends: readonly string[] }
  /**
   * No back end is recorded, but its address or finalizer says that one, or a predecessor, has served it. If none
   * recognises it, it goes to `fallback`.
   */
  | { readonly kind: "unrecorded"; readonly fallback: string | undefined }
  | ({ readonly kind: "refuse" } & Notice);

export const hasFinalizer = (service: Service): boolean => service.metadata.finalizers?.includes(FINALIZER) ?? false;

export const isLeaving = (service: Service): boolean =>
  service.metadata.deletionTimestamp !== undefined ||
  service.spec.type !== "LoadBalancer" ||
  hasForeignClass(service) ||
  (shunsGateway(service) && recordOf(service)?.backend === GATEWAY);

function hasForeignClass({ metadata, spec: { loadBalancerClass }, status }: Service): boolean {
  // ch-k8s-lbaas served every class, and a class cannot be edited, so what it has given an address must keep that.
  const inherited = metadata.annotations?.[LBAAS_MANAGED] === "true" && Boolean(status.loadBalancer?.ingress?.length);
  return loadBalancerClass !== undefined && !BACKENDS_BY_CLASS.has(loadBalancerClass) && !inherited;
}

const shunsGateway = (service: Service): boolean =>
  service.metadata.annotations?.[LBAAS_MANAGED] === "false" && choiceOf(service) === undefined;

const refuse = (reason: string, message: string): Claim => ({ kind: "refuse", reason, message });

export function claimOf(service: Service, setting: Setting): Claim {
  if (!isRecorded(service)) return unrecordedClaim(service, setting);
  const record = recordOf(service);
  if (!record) {
    const written = JSON.stringify(service.metadata.annotations?.[SERVED_BY]);
    const fix = "remove it, or run the newer berth that wrote it";
    return refuse("InvalidAnnotation", `annotation ${SERVED_BY} is ${written}, which is unreadable; ${fix}`);
  }
  if (record.cluster !== setting.clusterID) {
    return refuse(
      "ClusterIDMismatch",
      `this Service was served under cluster ID ${JSON.stringify(record.cluster)}, and this cluster's is ` +
        `"${setting.clusterID}". If the cluster was restored, start berth-ccm with --cluster-id=${record.cluster}; ` +
        `if the Service was copied from another cluster, remove its annotation ${SERVED_BY}`,
    );
  }
  const backends = [...new Set([record.from ?? record.backend, record.backend])];
  const missing = backends.find((backend) => !setting.backends.includes(backend));
  if (missing !== undefined) return unconfigured(missing, `annotation ${SERVED_BY}`, setting);
  if (isLeaving(service)) return { kind: "release", backends };
  return problemOfChoice(service, setting) ?? recordedClaim(record, choiceOf(service)?.backend);
}

/** A move that is taken back half-way is a move the other way. */
function recordedClaim({ backend, from }: ServedBy, chosen = backend): Claim {
  if (chosen !== backend) return { kind: "move", backend: chosen, from: backend, begun: from !== undefined };
  return from === undefined || from === backend
    ? { kind: "serve", backend }
    : { kind: "move", backend, from, begun: true };
}

function unrecordedClaim(service: Service, setting: Setting): Claim {
  if (hasForeignClass(service)) return { kind: "none" };
  // The finalizer is the cloud controller manager's, so what bears it falls to the cloud's own back end.
  const heir = hasFinalizer(service) ? setting.backends.find((backend) => backend !== GATEWAY) : undefined;
  if (shunsGateway(service) && heir === undefined && setting.defaultBackend === GATEWAY) return { kind: "none" };
  if (isLeaving(service)) return hasFinalizer(service) ? { kind: "unrecorded", fallback: heir } : { kind: "none" };
  const problem = problemOfChoice(service, setting);
  if (problem) return problem;
  const chosen = choiceOf(service)?.backend;
  if (heir !== undefined || service.status.loadBalancer?.ingress?.length)
    return { kind: "unrecorded", fallback: heir ?? chosen };
  const backend = chosen ?? setting.defaultBackend;
  return setting.backends.includes(backend)
    ? { kind: "serve", backend }
    : unconfigured(backend, "loadBalancer.defaultBackend", setting);
}

/** The class cannot be edited, so it outranks the annotation. */
function choiceOf({ metadata, spec }: Service): { readonly backend: string; readonly field: string } | undefined {
  const ofClass = BACKENDS_BY_CLASS.get(spec.loadBalancerClass ?? "");
  if (ofClass) return { backend: ofClass, field: "spec.loadBalancerClass" };
  const annotated = metadata.annotations?.[BACKEND]?.trim();
  return annotated ? { backend: annotated, field: `annotation ${BACKEND}` } : undefined;
}

function problemOfChoice(service: Service, setting: Setting): Claim | undefined {
  const choice = choiceOf(service);
  if (!choice || setting.backends.includes(choice.backend)) return undefined;
  return unconfigured(choice.backend, choice.field, setting);
}

function unconfigured(backend: string, field: string, { backends }: Setting): Claim {
  const fix = `configure it, or choose one of: ${backends.join(", ")}`;
  return refuse(
    "UnknownBackend",
    `${field} names the back end ${JSON.stringify(backend)}, which berth-ccm lacks; ${fix}`,
  );
}

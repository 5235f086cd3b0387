import { LBAAS_MANAGED } from "../../cloudprovider/annotations.ts";
import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Service } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import { isRecorded, recordOf, SERVED_BY, type ServedBy } from "./record.ts";

export const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
/** Set by users. */
export const BACKEND = "berth-ccm.dev/backend";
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
  /** Whether served Services get the finalizer. */
  readonly finalizes: boolean;
}

export function settingOf({ config, cloud, cluster, loadBalancers }: ControllerContext): Setting {
  const { defaultBackend } = config.loadBalancer;
  return {
    clusterID: cluster.id,
    defaultBackend: defaultBackend === GATEWAY ? defaultBackend : (cloud.loadBalancer?.name ?? defaultBackend),
    backends: [...loadBalancers.keys()],
    // ch-k8s-lbaas would never remove one, and going back to it must need no clean-up.
    finalizes: config.origin !== "lbaas",
  };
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
  const record = trustedRecord(service, setting);
  if ("kind" in record) return record;
  if (isLeaving(service)) return { kind: "release", backends: holders(record) };
  return problemOfChoice(service, setting) ?? recordedClaim(record, choiceOf(service)?.backend);
}

/** The back ends that must release a Service which has gone. None if its record is not this berth's to act on. */
export function holdersOf(service: Service, setting: Setting): readonly string[] {
  const record = trustedRecord(service, setting);
  return "kind" in record ? [] : holders(record);
}

/** For an `unrecorded` Service that no back end recognises, and that has no fallback. */
export function unknownLoadBalancer(service: Service): Notice {
  const fix = isLeaving(service)
    ? "once it is deleted in the cloud, remove the Service's finalizer"
    : `set the annotation ${BACKEND} to have berth serve it on a new one`;
  const message = `none of berth's back ends made this Service's load balancer, so it is left as it is; ${fix}`;
  return { reason: "UnknownLoadBalancer", message };
}

const holders = ({ backend, from = backend }: ServedBy): string[] => [...new Set([from, backend])];

/** The Service's record, or the refusal to act on it. */
function trustedRecord(service: Service, setting: Setting): ServedBy | Claim {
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
  const missing = holders(record).find((backend) => !setting.backends.includes(backend));
  return missing === undefined ? record : unconfigured(missing, `annotation ${SERVED_BY}`, setting);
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

import { z } from "zod";
import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Service } from "../../kube/objects.ts";

export const FINALIZER = "service.kubernetes.io/load-balancer-cleanup";
/** Set by users. */
export const BACKEND = "berth-ccm.dev/backend";
/** Set by berth, before it creates anything. */
export const SERVED_BY = "berth-ccm.dev/served-by";

/** With `false`, users keep ch-k8s-lbaas away from a Service that something else serves. */
const LBAAS_MANAGED = "cah-loadbalancer.k8s.cloudandheat.com/managed";

const BACKENDS_BY_CLASS = new Map([
  ["berth-ccm.dev/gateway", "gateway"],
  ["berth-ccm.dev/octavia", "octavia"],
]);

const servedBySchema = z.object({ v: z.literal(1), backend: z.string(), cluster: z.string() });

export const servedBy = (backend: string, cluster: string): string =>
  JSON.stringify({ v: 1, backend, cluster } satisfies z.infer<typeof servedBySchema>);

export interface Setting {
  readonly clusterID: string;
  readonly defaultBackend: string;
  /** The back ends that are configured. */
  readonly backends: readonly string[];
}

/** What berth is to do about a Service. */
export type Claim =
  | { readonly kind: "none" }
  | { readonly kind: "serve" | "release"; readonly backend: string }
  /** It has an address but no record of who gave it. `backend` is what the user asked for. */
  | { readonly kind: "unrecorded"; readonly backend: string | undefined }
  /** It is on its way out with the finalizer but no record, so some back end or a predecessor may hold its resources. */
  | { readonly kind: "abandoned" }
  | ({ readonly kind: "refuse" } & Notice);

export const isLeaving = (service: Service): boolean =>
  service.metadata.deletionTimestamp !== undefined || service.spec.type !== "LoadBalancer" || isForOthers(service);

export const isRecorded = (service: Service): boolean => service.metadata.annotations?.[SERVED_BY] !== undefined;

export const hasFinalizer = (service: Service): boolean => service.metadata.finalizers?.includes(FINALIZER) ?? false;

function isForOthers({ metadata: { annotations = {} }, spec: { loadBalancerClass }, status }: Service): boolean {
  // ch-k8s-lbaas served every class, and a class cannot be edited, so what it has given an address must keep that.
  const inherited = annotations[LBAAS_MANAGED] === "true" && Boolean(status.loadBalancer?.ingress?.length);
  if (loadBalancerClass !== undefined) return !BACKENDS_BY_CLASS.has(loadBalancerClass) && !inherited;
  return annotations[LBAAS_MANAGED] === "false" && !annotations[BACKEND];
}

const refuse = (reason: string, message: string): Claim => ({ kind: "refuse", reason, message });

export function claimOf(service: Service, setting: Setting): Claim {
  const written = service.metadata.annotations?.[SERVED_BY];
  if (written === undefined) return unrecordedClaim(service, setting);
  const record = parseRecord(written);
  if (!record) {
    const fix = "remove it, or run the newer berth that wrote it";
    return refuse(
      "InvalidAnnotation",
      `annotation ${SERVED_BY} is ${JSON.stringify(written)}, which is unreadable; ${fix}`,
    );
  }
  if (record.cluster !== setting.clusterID) {
    return refuse(
      "ClusterIDMismatch",
      `this Service was served under cluster ID ${JSON.stringify(record.cluster)}, and this cluster's is ` +
        `"${setting.clusterID}". If the cluster was restored, start berth-ccm with --cluster-id=${record.cluster}; ` +
        `if the Service was copied from another cluster, remove its annotation ${SERVED_BY}`,
    );
  }
  if (!setting.backends.includes(record.backend))
    return unconfigured(record.backend, `annotation ${SERVED_BY}`, setting);
  if (isLeaving(service)) return { kind: "release", backend: record.backend };
  return problemOfChoice(service, setting) ?? { kind: "serve", backend: record.backend };
}

function unrecordedClaim(service: Service, setting: Setting): Claim {
  if (isForOthers(service)) return { kind: "none" };
  if (isLeaving(service)) return { kind: hasFinalizer(service) ? "abandoned" : "none" };
  const problem = problemOfChoice(service, setting);
  if (problem) return problem;
  const backend = choiceOf(service)?.backend;
  if (service.status.loadBalancer?.ingress?.length) return { kind: "unrecorded", backend };
  if (backend) return { kind: "serve", backend };
  return setting.backends.includes(setting.defaultBackend)
    ? { kind: "serve", backend: setting.defaultBackend }
    : unconfigured(setting.defaultBackend, "loadBalancer.defaultBackend", setting);
}

/** The class cannot be edited, so it outranks the annotation. */
function choiceOf({ metadata, spec }: Service): { readonly backend: string; readonly field: string } | undefined {
  const ofClass = BACKENDS_BY_CLASS.get(spec.loadBalancerClass ?? "");
  if (ofClass) return { backend: ofClass, field: "spec.loadBalancerClass" };
  const annotated = metadata.annotations?.[BACKEND];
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

function parseRecord(text: string): z.infer<typeof servedBySchema> | undefined {
  try {
    return servedBySchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

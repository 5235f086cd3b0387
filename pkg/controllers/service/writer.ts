import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Ingress, Notice } from "../../cloudprovider/loadbalancer.ts";
import { isConflict, isForbidden } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Condition, Service } from "../../kube/objects.ts";
import { keyOf, services } from "../../kube/resources.ts";
import { OptionalRight, roleAllows } from "../../kube/rights.ts";
import type { ControllerContext } from "../controller.ts";
import { FINALIZER, hasFinalizer } from "./claim.ts";

export const READY = "berth-ccm.dev/LoadBalancerReady";
const WITHOUT_READY = { type: READY, $patch: "delete" };
/** In characters: Kubernetes refuses a message of over 32 KiB. */
const LONGEST_MESSAGE = 8192;
const RIGHT = "patch on services/status";
const RIGHT_RECHECK_MS = 30_000;
/** Time for the watch to bring the change that a write collided with. */
const CONFLICT_RETRY_MS = 250;

export interface MetadataChange {
  /** Null removes one. */
  readonly annotations: Readonly<Record<string, string | null>>;
  /** Whether the finalizer is to be there. Undefined leaves it as it is. */
  readonly finalizer?: boolean | undefined;
}

export interface Readiness extends Notice {
  readonly ready: boolean;
  /** Undefined leaves the published addresses as they are. */
  readonly ingress?: readonly Ingress[];
}

interface Change {
  readonly metadata?: object;
  readonly status?: object;
}

export const readyCondition = (service: Service): Condition | undefined =>
  service.status.conditions?.find(({ type }) => type === READY);

/** The part of the change that the Service does not show yet. */
export function dueChange(service: Service, { annotations, finalizer }: MetadataChange): MetadataChange {
  const changed = Object.entries(annotations).filter(
    ([name, value]) => (service.metadata.annotations?.[name] ?? null) !== value,
  );
  return {
    annotations: Object.fromEntries(changed),
    finalizer: finalizer === hasFinalizer(service) ? undefined : finalizer,
  };
}

/**
 * Every write to a Service. None is sent if it would change nothing, and each applies only to the version that it was
 * made for, so one that arrives late undoes nothing newer.
 */
export class ServiceWriter {
  readonly #context: Pick<ControllerContext, "kube" | "clock" | "events">;
  readonly #cache: Informer<Service>;
  readonly #right: OptionalRight;
  /** The UIDs of Services that a failed write may yet change. */
  readonly #inDoubt = new Set<string>();

  constructor(context: Pick<ControllerContext, "kube" | "clock" | "events" | "log">, cache: Informer<Service>) {
    this.#context = context;
    this.#cache = cache;
    this.#right = new OptionalRight(context.log, {
      right: RIGHT,
      cost: "no Service is served until it is granted, or --use-service-account-credentials is passed",
    });
  }

  /** Call it at each change of a Service. Tells whether that may be a write which was given up on; none can follow. */
  settleDoubt(service: Service): boolean {
    return this.#inDoubt.delete(service.metadata.uid);
  }

  async setMetadata(service: Service, change: MetadataChange, signal: AbortSignal): Promise<Service> {
    const { annotations, finalizer } = dueChange(service, change);
    const toggled = finalizer !== undefined;
    if (Object.keys(annotations).length === 0 && !toggled) return service;
    const metadata = {
      annotations,
      ...(toggled && { [finalizer ? "finalizers" : "$deleteFromPrimitiveList/finalizers"]: [FINALIZER] }),
    };
    return this.#patch(service, { metadata }, signal);
  }

  /** Resolves to whether it wrote. */
  async setStatus(service: Service, readiness: Readiness, signal: AbortSignal): Promise<boolean> {
    const { ingress, reason } = readiness;
    const status = readiness.ready ? "True" : "False";
    const message = readiness.message.slice(0, LONGEST_MESSAGE);
    const shown = readyCondition(service);
    const sameCondition = shown?.status === status && shown.reason === reason && shown.message === message;
    if (sameCondition && (!ingress || shows(service, ingress))) return false;
    const lastTransitionTime =
      shown?.status === status ? shown.lastTransitionTime : new Date(this.#context.clock.now()).toISOString();
    const conditions = [{ type: READY, status, reason, message, lastTransitionTime }];
    await this.#patchStatus(service, { conditions, loadBalancer: ingress && { ingress } }, signal);
    return true;
  }

  async clearCondition(service: Service, signal: AbortSignal): Promise<void> {
    if (readyCondition(service)) await this.#patchStatus(service, { conditions: [WITHOUT_READY] }, signal);
  }

  async clearStatus(service: Service, signal: AbortSignal): Promise<Service> {
    if (!readyCondition(service) && shows(service, [])) return service;
    const conditions = readyCondition(service) && [WITHOUT_READY];
    return this.#patchStatus(service, { conditions, loadBalancer: { ingress: null } }, signal);
  }

  #patchStatus(service: Service, status: object, signal: AbortSignal): Promise<Service> {
    return this.#patch(service, { status }, signal);
  }

  /** Metadata travels through the status too, which is all that Kubernetes' own service-controller account may write. */
  async #patch(service: Service, change: Change, signal: AbortSignal): Promise<Service> {
    const { kube, events } = this.#context;
    const { namespace, name, uid, resourceVersion } = service.metadata;
    const body = { ...change, metadata: { ...change.metadata, uid, resourceVersion } };
    const subresource = "status";
    try {
      const written = await kube.patch(services, service.metadata, { type: "strategic", subresource, body }, signal);
      this.#inDoubt.delete(uid);
      this.#cache.observe(written);
      return written;
    } catch (error) {
      if (isConflict(error)) throw new RetryLaterError("the Service has changed meanwhile", CONFLICT_RETRY_MS);
      if (this.#cache.get(keyOf(service))?.metadata.uid === uid) this.#inDoubt.add(uid);
      const action = { verb: "patch", resource: "services", subresource, namespace, name };
      if (!isForbidden(error) || (await roleAllows(kube, action, signal))) throw error;
      this.#right.explains(error);
      const message = `berth-ccm's role lacks ${RIGHT}`;
      events.warning(service, "SyncLoadBalancerFailed", message);
      throw new RetryLaterError(message, RIGHT_RECHECK_MS);
    }
  }
}

/** API servers before 1.30 drop `ipMode`, so its absence is no difference. */
function shows({ status }: Service, ingress: readonly Ingress[]): boolean {
  const shown = status.loadBalancer?.ingress ?? [];
  return (
    shown.length === ingress.length &&
    shown.every(({ ip, hostname, ipMode }, index) => {
      const wanted = ingress[index];
      return ip === wanted?.ip && hostname === wanted?.hostname && (!ipMode || ipMode === (wanted?.ipMode ?? "VIP"));
    })
  );
}

import type { Ingress, Notice } from "../../cloudprovider/loadbalancer.ts";
import type { KubeClient, Patch } from "../../kube/client.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Condition, Service } from "../../kube/objects.ts";
import { services } from "../../kube/resources.ts";
import type { Clock } from "../../runtime/clock.ts";
import { FINALIZER, hasFinalizer } from "./claim.ts";

const READY = "berth-ccm.dev/LoadBalancerReady";
const WITHOUT_READY = { type: READY, $patch: "delete" };
/** In characters: Kubernetes refuses a message of over 32 KiB. */
const LONGEST_MESSAGE = 8192;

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

export const readyCondition = (service: Service): Condition | undefined =>
  service.status.conditions?.find(({ type }) => type === READY);

/** Every write to a Service. None is sent if it would change nothing, and none lands on a successor of the same name. */
export class ServiceWriter {
  readonly #kube: KubeClient;
  readonly #cache: Informer<Service>;
  readonly #clock: Clock;

  constructor(kube: KubeClient, cache: Informer<Service>, clock: Clock) {
    this.#kube = kube;
    this.#cache = cache;
    this.#clock = clock;
  }

  async setMetadata(
    service: Service,
    { annotations, finalizer }: MetadataChange,
    signal: AbortSignal,
  ): Promise<Service> {
    const changed = Object.entries(annotations).filter(
      ([name, value]) => (service.metadata.annotations?.[name] ?? null) !== value,
    );
    const toggled = finalizer !== undefined && finalizer !== hasFinalizer(service);
    if (changed.length === 0 && !toggled) return service;
    const metadata = {
      uid: service.metadata.uid,
      annotations: Object.fromEntries(changed),
      ...(toggled && { [finalizer ? "finalizers" : "$deleteFromPrimitiveList/finalizers"]: [FINALIZER] }),
    };
    return this.#patch(service, { type: "strategic", body: { metadata } }, signal);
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
      shown?.status === status ? shown.lastTransitionTime : new Date(this.#clock.now()).toISOString();
    const conditions = [{ type: READY, status, reason, message, lastTransitionTime }];
    await this.#patchStatus(service, { conditions, loadBalancer: ingress && { ingress } }, signal);
    return true;
  }

  async clearCondition(service: Service, signal: AbortSignal): Promise<void> {
    if (readyCondition(service)) await this.#patchStatus(service, { conditions: [WITHOUT_READY] }, signal);
  }

  async clearStatus(service: Service, signal: AbortSignal): Promise<void> {
    if (!readyCondition(service) && shows(service, [])) return;
    const conditions = readyCondition(service) && [WITHOUT_READY];
    await this.#patchStatus(service, { conditions, loadBalancer: { ingress: null } }, signal);
  }

  #patchStatus(service: Service, status: object, signal: AbortSignal): Promise<Service> {
    const body = { metadata: { uid: service.metadata.uid }, status };
    return this.#patch(service, { type: "strategic", subresource: "status", body }, signal);
  }

  async #patch(service: Service, patch: Patch, signal: AbortSignal): Promise<Service> {
    const written = await this.#kube.patch(services, service.metadata, patch, signal);
    this.#cache.observe(written);
    return written;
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

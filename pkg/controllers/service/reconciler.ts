import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Handover, LoadBalancer, Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import { BACKEND, claimOf, hasFinalizer, isLeaving, type Setting } from "./claim.ts";
import { handOver, type Move } from "./move.ts";
import { recordOf, SERVED_BY, servedBy } from "./record.ts";
import { Reporter } from "./report.ts";
import { serviceView, viewWarnings } from "./view.ts";
import type { ServiceWriter } from "./writer.ts";

/** Nothing tells a Service that those who shared its address have gone. Asking again costs no call. */
const MOVE_RETRY_MS = 5000;

/** Takes each Service to its back end, and what that answers to the Service. */
export class ServiceReconciler {
  readonly #context: ControllerContext;
  readonly #setting: Setting;
  readonly #cache: Informer<Service>;
  readonly #writer: ServiceWriter;
  readonly #reporter: Reporter;
  /** Services that went before they were released, as they can when no finalizer holds them. */
  readonly #departed = new Map<string, { readonly service: Service; readonly backends: readonly string[] }>();
  /** The UIDs of Services whose release has begun, and whether it has ended. */
  readonly #released = new Map<string, boolean>();

  constructor(context: ControllerContext, cache: Informer<Service>, writer: ServiceWriter) {
    const { config, cloud, cluster, events, loadBalancers } = context;
    this.#context = context;
    this.#cache = cache;
    this.#writer = writer;
    this.#reporter = new Reporter(writer, events, context);
    const { defaultBackend } = config.loadBalancer;
    this.#setting = {
      clusterID: cluster.id,
      defaultBackend: defaultBackend === "gateway" ? defaultBackend : (cloud.loadBalancer?.name ?? defaultBackend),
      backends: [...loadBalancers.keys()],
    };
  }

  noteDeparted(service: Service): void {
    const key = keyOf(service);
    const { uid } = service.metadata;
    const claim = claimOf({ ...service, spec: { ...service.spec, type: "ClusterIP" } }, this.#setting);
    // A successor is not served until its predecessor is released, so only the first can have anything.
    if (claim.kind === "release" && !this.#released.get(uid) && !this.#departed.has(key)) {
      this.#departed.set(key, { service, backends: claim.backends });
    }
    this.#released.delete(uid);
    this.#reporter.forget(service);
  }

  /** The back end that a pass over the key would mostly wait for, or "" if that is not known. */
  backendOf(key: string): string {
    const service = this.#cache.get(key);
    const claim = service && claimOf(service, this.#setting);
    if (claim?.kind === "serve" || claim?.kind === "move") return claim.backend;
    return (claim?.kind === "release" ? claim : this.#departed.get(key))?.backends[0] ?? "";
  }

  async reconcile(key: string, signal: AbortSignal): Promise<Outcome> {
    const departed = this.#departed.get(key);
    if (departed) {
      const outcome = await this.#releaseFrom(departed.backends, departed.service, signal);
      if (outcome.kind === "wait") return outcome;
      this.#departed.delete(key);
    }
    const service = this.#cache.get(key);
    if (!service) return done;
    try {
      return await this.#follow(service, signal);
    } catch (error) {
      const current = this.#cache.get(key);
      // Its deletion has queued the key again.
      if (current?.metadata.uid !== service.metadata.uid) return done;
      if (!(error instanceof RetryLaterError || signal.aborted)) await this.#reporter.failed(current, error, signal);
      throw error;
    }
  }

  async #follow(service: Service, signal: AbortSignal): Promise<Outcome> {
    const claim = claimOf(service, this.#setting);
    switch (claim.kind) {
      case "none":
        await this.#writer.clearCondition(service, signal);
        return done;
      case "refuse":
        await this.#reporter.refused(service, claim, signal);
        return done;
      case "serve":
        return this.#serve(await this.#record(service, claim, signal), claim.backend, {}, signal);
      case "move":
        return this.#move(service, claim, signal);
      case "release":
        return this.#release(service, claim.backends, signal);
      case "unrecorded": {
        const backend = (await this.#recognize(service, signal)) ?? claim.fallback;
        if (backend === undefined) return this.#leave(service, signal);
        return this.#follow(await this.#record(service, { backend }, signal), signal);
      }
    }
  }

  async #serve(
    service: Service,
    backend: string,
    { handover, warnings = [] }: { readonly handover?: Handover | undefined; readonly warnings?: readonly Notice[] },
    signal: AbortSignal,
  ): Promise<Outcome> {
    const result = await this.#backend(backend).ensure(serviceView(service), signal, handover);
    if (result.kind === "wait") return this.#reporter.waiting(this.#latest(service), result, signal);
    const all = [...warnings, ...viewWarnings(service), ...result.warnings];
    await this.#reporter.served(this.#latest(service), backend, { ...result, warnings: all }, signal);
    return done;
  }

  /** Builds the new side, has it take the address, and only then removes the old side. */
  async #move(found: Service, move: Move, signal: AbortSignal): Promise<Outcome> {
    const { backend, from, begun } = move;
    let handover: Handover | undefined;
    try {
      handover = await handOver(serviceView(found), move, this.#backend(from), this.#backend(backend), signal);
    } catch (error) {
      if (begun || !(error instanceof RefusedError)) throw error;
      const message = `it is not moved to the ${backend} back end: ${error.message}`;
      const outcome = await this.#serve(found, from, { warnings: [{ reason: "MoveRefused", message }] }, signal);
      return outcome.kind === "done" ? wait(MOVE_RETRY_MS, message) : outcome;
    }
    const service = await this.#record(found, move, signal);
    const served = await this.#serve(service, backend, { handover }, signal);
    if (served.kind === "wait") return served;
    const released = await this.#releaseFrom([from], this.#latest(service), signal);
    if (released.kind === "wait") return released;

    const annotations = { ...this.#traces([from], service), [SERVED_BY]: servedBy(backend, this.#setting.clusterID) };
    await this.#writer.setMetadata(this.#latest(service), { annotations }, signal);
    this.#context.log.info("Moved", { service: keyOf(service), from, backend });
    this.#context.events.normal(service, "MovedLoadBalancer", `it has left the ${from} back end for ${backend}`);
    return done;
  }

  async #release(service: Service, backends: readonly string[], signal: AbortSignal): Promise<Outcome> {
    const { events, log } = this.#context;
    const { uid, deletionTimestamp, finalizers } = service.metadata;
    if (!this.#released.has(uid)) events.normal(service, "DeletingLoadBalancer", "its load balancer is being deleted");
    this.#released.set(uid, false);
    const outcome = await this.#releaseFrom(backends, service, signal);
    if (outcome.kind === "wait") return outcome;
    this.#released.set(uid, true);

    const goesAtOnce = deletionTimestamp !== undefined && finalizers?.length === 1 && hasFinalizer(service);
    const latest = this.#latest(service);
    const cleared = goesAtOnce ? latest : await this.#writer.clearStatus(latest, signal);
    const annotations = { ...this.#traces(backends, service), [SERVED_BY]: null };
    await this.#writer.setMetadata(cleared, { annotations, finalizer: false }, signal);
    if (deletionTimestamp === undefined) this.#released.delete(uid);
    log.info("Released", { service: keyOf(service), backend: backends.join(",") });
    events.normal(service, "DeletedLoadBalancer", "its load balancer is gone");
    return done;
  }

  async #releaseFrom(backends: readonly string[], service: Service, signal: AbortSignal): Promise<Outcome> {
    for (const backend of backends) {
      const outcome = await this.#backend(backend).release({ ...serviceView(service), leaving: true }, signal);
      if (outcome.kind === "wait") return outcome;
    }
    return done;
  }

  #traces(backends: readonly string[], service: Service): Record<string, null> {
    const names = backends.flatMap((backend) => this.#backend(backend).traces(serviceView(service)));
    return Object.fromEntries(names.map((name) => [name, null]));
  }

  /** Says on the Service who serves it, before that back end makes anything. */
  async #record(
    service: Service,
    { backend, from }: { readonly backend: string; readonly from?: string },
    signal: AbortSignal,
  ): Promise<Service> {
    const { config, events } = this.#context;
    // ch-k8s-lbaas would never remove a finalizer, and going back to it must need no clean-up.
    const finalizer = config.origin === "lbaas" || isLeaving(service) ? undefined : true;
    const annotations = { [SERVED_BY]: servedBy(backend, this.#setting.clusterID, from) };
    const recorded = await this.#writer.setMetadata(service, { annotations, finalizer }, signal);
    if (recordOf(service)?.backend !== backend && !isLeaving(service)) {
      events.normal(recorded, "EnsuringLoadBalancer", `the ${backend} back end takes this Service`);
    }
    return recorded;
  }

  async #leave(service: Service, signal: AbortSignal): Promise<Outcome> {
    const fix = isLeaving(service)
      ? "once it is deleted in the cloud, remove the Service's finalizer"
      : `set the annotation ${BACKEND} to have berth serve it on a new one`;
    const message = `none of berth's back ends made this Service's load balancer, so it is left as it is; ${fix}`;
    await this.#reporter.refused(service, { reason: "UnknownLoadBalancer", message }, signal);
    return done;
  }

  async #recognize(service: Service, signal: AbortSignal): Promise<string | undefined> {
    for (const [name, backend] of this.#context.loadBalancers) {
      if (await backend.recognizes(serviceView(service), signal)) return name;
    }
    return undefined;
  }

  #latest(service: Service): Service {
    const cached = this.#cache.get(keyOf(service));
    return cached?.metadata.uid === service.metadata.uid ? cached : service;
  }

  #backend(name: string): LoadBalancer {
    const backend = this.#context.loadBalancers.get(name);
    if (!backend) throw new Error(`there is no back end "${name}"`);
    return backend;
  }
}

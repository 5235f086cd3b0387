import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { LoadBalancer } from "../../cloudprovider/loadbalancer.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import { BACKEND, claimOf, hasFinalizer, isRecorded, SERVED_BY, type Setting, servedBy } from "./claim.ts";
import { Reporter } from "./report.ts";
import { serviceView, viewWarnings } from "./view.ts";
import type { ServiceWriter } from "./writer.ts";

/** Takes each Service to its back end, and what that answers to the Service. */
export class ServiceReconciler {
  readonly #context: ControllerContext;
  readonly #setting: Setting;
  readonly #cache: Informer<Service>;
  readonly #writer: ServiceWriter;
  readonly #reporter: Reporter;
  /** Services that went before they were released, as they can when no finalizer holds them. */
  readonly #departed = new Map<string, { readonly service: Service; readonly backend: string }>();
  /** The UIDs of Services whose release has begun, and whether it has ended. */
  readonly #released = new Map<string, boolean>();

  constructor(context: ControllerContext, cache: Informer<Service>, writer: ServiceWriter) {
    this.#context = context;
    this.#cache = cache;
    this.#writer = writer;
    this.#reporter = new Reporter(writer, context.events, context);
    this.#setting = {
      clusterID: context.cluster.id,
      defaultBackend: context.config.loadBalancer.defaultBackend,
      backends: [...context.loadBalancers.keys()],
    };
  }

  noteDeparted(service: Service): void {
    const claim = claimOf(service, this.#setting);
    const key = keyOf(service);
    // A successor is not served until its predecessor is released, so only the first can have anything.
    if (isRecorded(service) && "backend" in claim && claim.backend && !this.#released.get(service.metadata.uid)) {
      if (!this.#departed.has(key)) this.#departed.set(key, { service, backend: claim.backend });
    }
    this.#released.delete(service.metadata.uid);
    this.#reporter.forget(service);
  }

  async reconcile(key: string, signal: AbortSignal): Promise<Outcome> {
    const departed = this.#departed.get(key);
    if (departed) {
      const view = { ...serviceView(departed.service), leaving: true };
      const outcome = await this.#backend(departed.backend).release(view, signal);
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
        return this.#serve(service, claim.backend, signal);
      case "release":
        return this.#release(service, claim.backend, signal);
      case "unrecorded": {
        const backend = (await this.#recognize(service, signal)) ?? claim.backend;
        if (backend) return this.#serve(service, backend, signal);
        return this.#leave(service, `set the annotation ${BACKEND} to have berth serve it on a new one`, signal);
      }
      case "abandoned": {
        const backend = await this.#recognize(service, signal);
        // Once released it would be recognised no more, so the back end is recorded first.
        if (backend) return this.#release(await this.#record(service, backend, undefined, signal), backend, signal);
        return this.#leave(service, "once it is deleted in the cloud, remove the Service's finalizer", signal);
      }
    }
  }

  async #serve(found: Service, backend: string, signal: AbortSignal): Promise<Outcome> {
    const { config, events } = this.#context;
    // ch-k8s-lbaas would never remove a finalizer, and going back to it must need no clean-up.
    const finalizer = config.origin === "lbaas" ? undefined : true;
    const claimed = await this.#record(found, backend, finalizer, signal);
    if (claimed !== found) events.normal(claimed, "EnsuringLoadBalancer", `the ${backend} back end takes this Service`);

    const result = await this.#backend(backend).ensure(serviceView(claimed), signal);
    const service = this.#latest(claimed);
    if (result.kind === "wait") return this.#reporter.waiting(service, result, signal);
    const warnings = [...viewWarnings(claimed), ...result.warnings];
    await this.#reporter.served(service, backend, { ...result, warnings }, signal);
    return done;
  }

  async #release(service: Service, name: string, signal: AbortSignal): Promise<Outcome> {
    const { events, log } = this.#context;
    const { uid, deletionTimestamp, finalizers } = service.metadata;
    const backend = this.#backend(name);
    if (!this.#released.has(uid)) events.normal(service, "DeletingLoadBalancer", `the ${name} back end lets it go`);
    this.#released.set(uid, false);
    const outcome = await backend.release(serviceView(service), signal);
    if (outcome.kind === "wait") return outcome;
    this.#released.set(uid, true);

    const goesAtOnce = deletionTimestamp !== undefined && finalizers?.length === 1 && hasFinalizer(service);
    if (!goesAtOnce) await this.#writer.clearStatus(service, signal);
    const annotations = Object.fromEntries(
      [SERVED_BY, ...backend.traces(serviceView(service))].map((annotation) => [annotation, null]),
    );
    await this.#writer.setMetadata(service, { annotations, finalizer: false }, signal);
    if (deletionTimestamp === undefined) this.#released.delete(uid);
    log.info("Released", { service: keyOf(service), backend: name });
    events.normal(service, "DeletedLoadBalancer", "its load balancer is gone");
    return done;
  }

  #record(service: Service, backend: string, finalizer: true | undefined, signal: AbortSignal): Promise<Service> {
    const annotations = { [SERVED_BY]: servedBy(backend, this.#context.cluster.id) };
    return this.#writer.setMetadata(service, { annotations, finalizer }, signal);
  }

  async #leave(service: Service, fix: string, signal: AbortSignal): Promise<Outcome> {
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

import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Handover, LoadBalancer, Notice } from "../../cloudprovider/loadbalancer.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import { backendIn, recognize } from "./back-ends.ts";
import { claimOf, hasFinalizer, holdersOf, isLeaving, type Setting, settingOf, unknownLoadBalancer } from "./claim.ts";
import { handOver, type Move, moveRefused } from "./move.ts";
import { recordOf } from "./record.ts";
import { Reporter } from "./report.ts";
import { afterMove, afterRelease, type Recording, recording } from "./stamps.ts";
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
    this.#context = context;
    this.#cache = cache;
    this.#writer = writer;
    this.#reporter = new Reporter(writer, context.events, context);
    this.#setting = settingOf(context);
  }

  noteDeparted(service: Service): void {
    const key = keyOf(service);
    const { uid } = service.metadata;
    const backends = holdersOf(service, this.#setting);
    // A successor is not served until its predecessor is released, so only the first can have anything.
    if (backends.length > 0 && !this.#released.get(uid) && !this.#departed.has(key)) {
      this.#departed.set(key, { service, backends });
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
        const backend = (await recognize(this.#context.loadBalancers, serviceView(service), signal)) ?? claim.fallback;
        if (backend !== undefined) return this.#follow(await this.#record(service, { backend }, signal), signal);
        await this.#reporter.refused(service, unknownLoadBalancer(service), signal);
        return done;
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
      const refusal = moveRefused(move, error);
      const outcome = await this.#serve(found, from, { warnings: [refusal] }, signal);
      return outcome.kind === "done" ? wait(MOVE_RETRY_MS, refusal.message) : outcome;
    }
    const service = await this.#record(found, move, signal);
    const served = await this.#serve(service, backend, { handover }, signal);
    if (served.kind === "wait") return served;
    const released = await this.#releaseFrom([from], this.#latest(service), signal);
    if (released.kind === "wait") return released;

    const change = afterMove(service, this.#backend(from), backend, this.#setting);
    await this.#writer.setMetadata(this.#latest(service), change, signal);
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
    const left = backends.map((name) => this.#backend(name));
    await this.#writer.setMetadata(cleared, afterRelease(service, left), signal);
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

  async #record(service: Service, record: Recording, signal: AbortSignal): Promise<Service> {
    const recorded = await this.#writer.setMetadata(service, recording(service, record, this.#setting), signal);
    if (recordOf(service)?.backend !== record.backend && !isLeaving(service)) {
      this.#context.events.normal(
        recorded,
        "EnsuringLoadBalancer",
        `the ${record.backend} back end takes this Service`,
      );
    }
    return recorded;
  }

  #latest(service: Service): Service {
    const cached = this.#cache.get(keyOf(service));
    return cached?.metadata.uid === service.metadata.uid ? cached : service;
  }

  #backend(name: string): LoadBalancer {
    return backendIn(this.#context.loadBalancers, name);
  }
}

import pLimit from "p-limit";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type {
  Handover,
  LoadBalancedService,
  LoadBalancer,
  LoadBalancerHost,
} from "../../cloudprovider/loadbalancer.ts";
import {
  lossText,
  noticeText,
  refusalText,
  serviceEdit,
  serviceForecast,
  shownBy,
  statusEdits,
} from "../../cloudprovider/service-forecast.ts";
import type { Service } from "../../kube/objects.ts";
import { type BackEnds, backendIn, recognize } from "./back-ends.ts";
import { claimOf, FINALIZER, hasFinalizer, type Setting, unknownLoadBalancer } from "./claim.ts";
import { handOver, type Move, moveRefused } from "./move.ts";
import { afterMove, afterRelease, type Recording, recording } from "./stamps.ts";
import { serviceView, viewWarnings } from "./view.ts";
import { dueChange, type MetadataChange, READY, readyCondition } from "./writer.ts";

/** Recognising a Service can cost a back end a call. */
const AT_ONCE = 16;

const cannotTell = (backend: string): string =>
  `Unknown: the ${backend} back end cannot tell beforehand what it would do`;

export interface PreviewParts {
  readonly setting: Setting;
  readonly loadBalancers: BackEnds;
  /** Its `annotate` and `requeue` do nothing. */
  readonly host: LoadBalancerHost;
}

/** What the controller itself would do about one Service, and what it would ask of which back end. */
interface Course {
  readonly service: LoadBalancedService;
  readonly changes: Change[];
  readonly warnings: string[];
  incomplete?: true;
  ensure?: string;
  release?: readonly string[];
  handover?: Handover | undefined;
}

/** What the controller and its back ends would do about these Services. Each tells its own part. */
export async function previewServices(
  services: readonly Service[],
  parts: PreviewParts,
  signal: AbortSignal,
): Promise<Forecast[]> {
  const { host, loadBalancers } = parts;
  const backends = [...loadBalancers].filter(([, backend]) => backend.preview !== undefined);
  await Promise.all(backends.map(async ([, backend]) => backend.observe?.(host, signal)));
  const courses = await pLimit(AT_ONCE).map(services, (service) => new Dispatch(service, parts, signal).follow());

  const told = await Promise.all(
    backends.map(async ([name, backend]) => {
      const ensure = courses.filter((course) => course.ensure === name);
      const release = courses.filter((course) => course.release?.includes(name));
      const work = {
        ensure: ensure.map(({ service }) => service),
        release: release.map(({ service }) => ({ ...service, leaving: true })),
        handovers: new Map(
          [...ensure, ...release].flatMap(({ service, handover }) => (handover ? [[service.key, handover]] : [])),
        ),
      };
      return (await backend.preview?.(host, work, signal)) ?? [];
    }),
  );
  const own = courses.map(({ service, changes, warnings, incomplete }) => ({
    ...serviceForecast(service, changes, warnings),
    ...(incomplete && { incomplete }),
  }));
  // Such a back end may delete leftovers although no Service is its own.
  const untold = [...loadBalancers].flatMap(([name, backend]): Forecast[] =>
    backend.preview ? [] : [{ changes: [], warnings: [cannotTell(name)], incomplete: true }],
  );
  return [...told.flat(), ...own, ...untold];
}

/** Takes one Service along its claims as the reconciler does, and changes a copy where that writes. */
class Dispatch {
  readonly #parts: PreviewParts;
  readonly #signal: AbortSignal;
  readonly #course: Omit<Course, "service"> = { changes: [], warnings: [] };
  #service: Service;

  constructor(service: Service, parts: PreviewParts, signal: AbortSignal) {
    this.#service = service;
    this.#parts = parts;
    this.#signal = signal;
  }

  async follow(): Promise<Course> {
    try {
      await this.#follow();
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      this.#course.warnings.push(refusalText(error));
    }
    return { ...this.#course, service: serviceView(this.#service) };
  }

  async #follow(): Promise<void> {
    const claim = claimOf(this.#service, this.#parts.setting);
    switch (claim.kind) {
      case "none":
        if (readyCondition(this.#service)) this.#course.changes.push(serviceEdit("status", READY, "removed"));
        return;
      case "refuse":
        throw new RefusedError(claim.reason, claim.message);
      case "serve":
        this.#record(claim);
        return this.#serve(claim.backend);
      case "move":
        return this.#move(claim);
      case "release":
        return this.#release(claim.backends);
      case "unrecorded":
        return this.#inherit(claim.fallback);
    }
  }

  async #inherit(fallback: string | undefined): Promise<void> {
    const all = [...this.#parts.loadBalancers];
    const silent = all.findIndex(([, backend]) => !backend.preview);
    const asked = silent < 0 ? all : all.slice(0, silent);
    const found = await recognize(asked, serviceView(this.#service), this.#signal);
    if (found === undefined && !this.#canTell(all.map(([name]) => name))) return;
    const backend = found ?? fallback;
    if (backend === undefined) return void this.#course.warnings.push(refusalText(unknownLoadBalancer(this.#service)));
    this.#record({ backend });
    return this.#follow();
  }

  #serve(backend: string): void {
    this.#course.warnings.push(...viewWarnings(this.#service).map(noticeText));
    if (this.#canTell([backend])) this.#course.ensure = backend;
  }

  async #move(move: Move): Promise<void> {
    const { backend, from, begun } = move;
    if (!this.#canTell([from, backend])) return;
    const view = serviceView(this.#service);
    try {
      this.#course.handover = await handOver(view, move, this.#backend(from), this.#backend(backend), this.#signal);
    } catch (error) {
      if (begun || !(error instanceof RefusedError)) throw error;
      this.#course.warnings.push(noticeText(moveRefused(move, error)));
      return this.#serve(from);
    }
    this.#record(move);
    this.#serve(backend);
    this.#course.release = [from];
    const change = afterMove(this.#service, this.#backend(from), backend, this.#parts.setting);
    this.#announce(change, `it moves from the ${from} back end to ${backend}`);
  }

  #release(backends: readonly string[]): void {
    const { changes, warnings } = this.#course;
    this.#canTell(backends);
    this.#course.release = backends;
    const shown = shownBy(serviceView(this.#service));
    const why =
      this.#service.metadata.deletionTimestamp === undefined
        ? "it asks berth for no load balancer any more"
        : "it is being deleted";
    warnings.push(...shown.map((address) => lossText(address, why)));
    changes.push(...statusEdits(shown, []));
    const left = backends.map((name) => this.#backend(name));
    this.#announce(afterRelease(this.#service, left));
  }

  #record(record: Recording): void {
    const change = recording(this.#service, record, this.#parts.setting);
    // The record of a move is announced as it is in the end.
    this.#announce(record.from ? { ...change, annotations: {} } : change, `the ${record.backend} back end takes it`);
    const { metadata } = this.#service;
    const annotations = { ...metadata.annotations, ...change.annotations };
    const gained = change.finalizer && !hasFinalizer(this.#service) ? [FINALIZER] : [];
    const finalizers = [...(metadata.finalizers ?? []), ...gained];
    this.#service = { ...this.#service, metadata: { ...metadata, annotations, finalizers } };
  }

  #announce(change: MetadataChange, why = ""): void {
    const { annotations, finalizer } = dueChange(this.#service, change);
    for (const [name, value] of Object.entries(annotations)) {
      this.#course.changes.push(serviceEdit("annotation", name, value === null ? "removed" : why));
    }
    if (finalizer === undefined) return;
    this.#course.changes.push(serviceEdit("finalizer", FINALIZER, finalizer ? "added" : "removed"));
  }

  /** Warns if one of these back ends has no preview. */
  #canTell(backends: readonly string[]): boolean {
    const silent = backends.find((name) => !this.#backend(name).preview);
    if (silent === undefined) return true;
    this.#course.warnings.push(cannotTell(silent));
    this.#course.incomplete = true;
    return false;
  }

  #backend(name: string): LoadBalancer {
    return backendIn(this.#parts.loadBalancers, name);
  }
}

import { Counter } from "prom-client";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Notice, Pending, Served } from "../../cloudprovider/loadbalancer.ts";
import type { Recorder } from "../../kube/events.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Wait } from "../../runtime/outcome.ts";
import { readyCondition, type ServiceWriter } from "./writer.ts";

/** Most waits are over sooner, and are not worth a write. */
const QUIET_WAIT_MS = 3000;
/** One wait after another is progress, but is told in the end too. */
const LONGEST_QUIET_MS = 30_000;

interface Waiting {
  readonly since: number;
  readonly reason: string;
  readonly quietUntil: number;
}

/** Tells a Service's owner how it stands, in its status and in events, each time that changes. */
export class Reporter {
  readonly #writer: ServiceWriter;
  readonly #events: Recorder;
  readonly #env: Environment;
  readonly #failures: Counter<"reason">;
  readonly #waiting = new Map<string, Waiting>();

  constructor(writer: ServiceWriter, events: Recorder, env: Environment) {
    this.#writer = writer;
    this.#events = events;
    this.#env = env;
    this.#failures = new Counter({
      name: "berth_service_failures_total",
      help: "Attempts to serve or release a Service that failed or were refused, by the reason of their Warning.",
      labelNames: ["reason"],
      registers: [env.metrics],
    });
  }

  async served(service: Service, backend: string, { ingress, warnings }: Served, signal: AbortSignal): Promise<void> {
    this.forget(service);
    const summary = `served by the ${backend} back end`;
    const message = [summary, ...warnings.map((warning) => warning.message)].join("; ");
    const reason = warnings.length > 0 ? "ServedWithWarnings" : "Served";
    if (!(await this.#writer.setStatus(service, { ready: true, reason, message, ingress }, signal))) return;
    const addresses = ingress.map(({ ip, hostname }) => ip ?? hostname).join(", ");
    this.#env.log.info("Serving", { service: keyOf(service), backend, addresses });
    this.#events.normal(service, "EnsuredLoadBalancer", `${addresses} is ${summary}`);
    const known = readyCondition(service)?.message ?? "";
    for (const { reason, message } of warnings) {
      if (!known.includes(message)) this.#events.warning(service, reason, message);
    }
  }

  /** Says what a Service without an address is waiting for, once that has taken a while. Gives the wait to follow. */
  async waiting(service: Service, pending: Pending, signal: AbortSignal): Promise<Wait> {
    if (service.status.loadBalancer?.ingress?.length) return pending;
    const now = this.#env.clock.monotonic();
    const { reason } = pending;
    const known = this.#waiting.get(service.metadata.uid);
    const since = known?.since ?? now;
    const quietUntil =
      known?.reason === reason ? known.quietUntil : Math.min(now + QUIET_WAIT_MS, since + LONGEST_QUIET_MS);
    this.#waiting.set(service.metadata.uid, { since, reason, quietUntil });
    const quietForMs = quietUntil - now;
    if (quietForMs > 0) return { ...pending, ms: Math.min(pending.ms, quietForMs) };
    await this.#writer.setStatus(service, { ready: false, reason: "Waiting", message: reason }, signal);
    return pending;
  }

  async refused(service: Service, notice: Notice, signal: AbortSignal): Promise<void> {
    const { reason, message } = notice;
    if (!(await this.#writer.setStatus(service, { ready: false, reason, message }, signal))) return;
    this.#env.log.warn("Left a Service as it is", { service: keyOf(service), reason, because: message });
    this.#warn(service, notice);
  }

  /** Never throws: the failure that it reports is the one to retry. */
  async failed(service: Service, error: unknown, signal: AbortSignal): Promise<void> {
    const reason = error instanceof RefusedError ? error.reason : "SyncLoadBalancerFailed";
    const message = error instanceof RefusedError ? error.message : describeError(error);
    this.#warn(service, { reason, message });
    await this.#writer.setStatus(service, { ready: false, reason, message }, signal).catch((cause: unknown) => {
      this.#env.log.debug("Could not set a condition", { service: keyOf(service), error: describeError(cause) });
    });
  }

  forget(service: Service): void {
    this.#waiting.delete(service.metadata.uid);
  }

  #warn(service: Service, { reason, message }: Notice): void {
    this.#failures.inc({ reason });
    this.#events.warning(service, reason, message);
  }
}

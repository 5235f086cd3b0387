import type { SinkConfig } from "../../config/berth/notifications.ts";
import { backoffDelay } from "../../runtime/backoff.ts";
import type { Environment } from "../../runtime/environment.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { WebhookClient } from "../../webhook/client.ts";
import type { CloudEvent } from "../../webhook/event.ts";
import { type SinkMetrics, sinkMetrics } from "./metrics.ts";

/** Events that must arrive in order. The next is not asked for before the last has been accepted. */
export interface Lane {
  next(): CloudEvent | undefined;
  accepted(event: CloudEvent): void;
}

type Client = Pick<WebhookClient, "send" | "close">;

const IN_FLIGHT = 16;
const RETRY = { initialMs: 1000, maxMs: 300_000 };
/** No Node can have this name. */
const LATEST = "/latest";

/** One sink's queue. Each lane backs off by itself, so that an event which the sink refuses holds up no other. */
export class Sink {
  readonly config: SinkConfig;
  readonly metrics: SinkMetrics;
  readonly #client: Client;
  readonly #env: Environment;
  readonly #loop: ReconcileLoop;
  readonly #lanes = new Map<string, { readonly lane: Lane; failures: number }>();
  /** Since every lane last got through. */
  readonly #reported = new Set<string>();
  #latest: readonly CloudEvent[] = [];
  /** `Retry-After` binds every lane, not only the one that was told. */
  #quietUntil = 0;
  #disabled = false;

  constructor(config: SinkConfig, client: Client, env: Environment) {
    this.config = config;
    this.metrics = sinkMetrics(env.metrics, config.name);
    this.#client = client;
    this.#env = env;
    const reconcile = (key: string, signal: AbortSignal): Promise<Outcome> => this.#deliver(key, signal);
    this.#loop = new ReconcileLoop({ name: `sink-${config.name}`, workers: IN_FLIGHT, reconcile }, env);
  }

  /** Sends from the lane until it is empty. A key that is being served already keeps its lane and its back-off. */
  drain(key: string, lane: Lane): void {
    if (this.#lanes.has(key)) return;
    this.#lanes.set(key, { lane, failures: 0 });
    this.#loop.add(key);
  }

  /** Sends events that no ledger holds, in place of those from the last call that are still unsent. */
  publishLatest(events: readonly CloudEvent[]): void {
    this.#latest = events;
    this.drain(LATEST, {
      next: () => this.#latest[0],
      accepted: (sent) => (this.#latest = this.#latest.filter((event) => event !== sent)),
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#loop.run(signal);
    this.#client.close();
  }

  async #deliver(key: string, signal: AbortSignal): Promise<Outcome> {
    const { clock, log } = this.#env;
    const served = this.#lanes.get(key);
    const event = served?.lane.next();
    if (!served || !event || this.#disabled) {
      this.#lanes.delete(key);
      if (this.#lanes.size === 0) this.#reported.clear();
      return done;
    }
    const quietMs = this.#quietUntil - clock.monotonic();
    if (quietMs > 0) return wait(Math.ceil(quietMs), "the sink asked for a pause");

    const delivery = await this.#client.send(event, signal);
    this.metrics.attempted(event.type, delivery.kind);
    if (delivery.kind === "failed") {
      const { reason, retryAfterMs = 0 } = delivery;
      this.#quietUntil = Math.max(this.#quietUntil, clock.monotonic() + retryAfterMs);
      if (!this.#reported.has(reason)) log.warn("Cannot deliver an event; retrying", { id: event.id, reason });
      this.#reported.add(reason);
      return wait(backoffDelay(RETRY, ++served.failures), reason);
    }
    if (delivery.kind === "gone") this.#disable();
    else served.lane.accepted(event);
    served.failures = 0;
    this.#loop.add(key);
    return done;
  }

  #disable(): void {
    if (!this.#disabled) this.#env.log.error("The sink answered 410, and gets nothing more until berth-ccm restarts");
    this.#disabled = true;
    this.metrics.disabled.set(1);
  }
}

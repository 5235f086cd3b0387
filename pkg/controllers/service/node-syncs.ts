import { Counter, exponentialBuckets, Histogram } from "prom-client";
import type { Environment } from "../../runtime/environment.ts";
import type { Reconcile } from "../../runtime/loop.ts";

/** Accounts for the work that changes of Nodes cause, under the names that Kubernetes' service controller uses. */
export class NodeSyncs {
  readonly #env: Environment;
  readonly #onUpdated: (key: string) => void;
  /** Services that have yet to follow a change of Nodes, and since when. */
  readonly #behind = new Map<string, number>();
  #since = 0;
  readonly #updates: Counter;
  readonly #errors: Counter;
  readonly #eachLatency: Histogram;
  readonly #allLatency: Histogram;

  constructor(env: Environment, onUpdated: (key: string) => void) {
    this.#env = env;
    this.#onUpdated = onUpdated;
    const metric = (name: string, help: string) => ({
      name: `service_controller_${name}`,
      help,
      registers: [env.metrics],
    });
    const histogram = (name: string, help: string) =>
      new Histogram({ ...metric(name, help), buckets: exponentialBuckets(1, 2, 15) });
    this.#updates = new Counter(
      metric("loadbalancer_sync_total", "Load balancers brought in step with a change of Nodes."),
    );
    this.#errors = new Counter(metric("nodesync_error_total", "Failed attempts to follow a change of Nodes."));
    this.#eachLatency = histogram(
      "update_loadbalancer_host_latency_seconds",
      "From a change of Nodes until one load balancer has followed.",
    );
    this.#allLatency = histogram(
      "nodesync_latency_seconds",
      "From a change of Nodes until every load balancer has followed.",
    );
  }

  begin(key: string): void {
    const now = this.#env.clock.monotonic();
    if (this.#behind.size === 0) this.#since = now;
    if (!this.#behind.has(key)) this.#behind.set(key, now);
  }

  counting(reconcile: Reconcile): Reconcile {
    return async (key, signal) => {
      const since = this.#behind.get(key);
      if (since === undefined) return reconcile(key, signal);
      const outcome = await reconcile(key, signal).catch((error: unknown) => {
        this.#errors.inc();
        throw error;
      });
      if (outcome.kind === "done") this.#finish(key, since);
      return outcome;
    };
  }

  #finish(key: string, since: number): void {
    const now = this.#env.clock.monotonic();
    this.#behind.delete(key);
    this.#updates.inc();
    this.#eachLatency.observe((now - since) / 1000);
    if (this.#behind.size === 0) this.#allLatency.observe((now - this.#since) / 1000);
    this.#onUpdated(key);
  }
}

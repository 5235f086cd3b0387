import { Gauge } from "prom-client";
import type { KubeClient } from "../../../kube/client.ts";
import { isUnserved } from "../../../kube/errors.ts";
import { OptionalRight } from "../../../kube/rights.ts";
import { describeError, type Logger } from "../../../observability/logger.ts";
import type { Environment } from "../../../runtime/environment.ts";
import type { Readings } from "./figures.ts";
import { boundPods, demandByNode } from "./pods.ts";
import { nodeMetrics, usageByNode } from "./usage.ts";

const SOURCES = {
  pods: { right: "list on pods", cost: "requests and limits are null in load reports" },
  metrics: { right: "list on nodes.metrics.k8s.io", cost: "usage is null in load reports" },
};

type Source = keyof typeof SOURCES;

/** Reads the pods and the metrics API. One that fails leaves its figures unknown, and the other still counts. */
export class Sources {
  readonly #kube: KubeClient;
  readonly #log: Logger;
  readonly #rights: Readonly<Record<Source, OptionalRight>>;
  readonly #up: Gauge<"source">;
  /** The log tells of an outage when it begins and when it ends. */
  readonly #failing = new Set<Source>();

  constructor(kube: KubeClient, { log, metrics }: Environment) {
    this.#kube = kube;
    this.#log = log;
    this.#rights = { pods: new OptionalRight(log, SOURCES.pods), metrics: new OptionalRight(log, SOURCES.metrics) };
    this.#up = new Gauge({
      name: "berth_load_source_up",
      help: "1 if the latest load report could read this source, else 0.",
      labelNames: ["source"],
      registers: [metrics],
    });
  }

  /** Rejects only if the signal aborts. */
  async read(signal: AbortSignal): Promise<Readings> {
    // Usage ages fastest, so it is read after the pods, which can take a while.
    const demands = await this.#attempt("pods", demandByNode(this.#kube.scan(boundPods, signal)), signal);
    const usages = await this.#attempt("metrics", usageByNode(this.#kube.scan(nodeMetrics, signal)), signal);
    return { demands, usages };
  }

  async #attempt<T>(source: Source, reading: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
    try {
      const value = await reading;
      this.#up.set({ source }, 1);
      if (this.#failing.delete(source)) this.#log.info("A source of load reports can be read now", { source });
      return value;
    } catch (error) {
      signal.throwIfAborted();
      this.#up.set({ source }, 0);
      if (!this.#rights[source].explains(error) && !this.#failing.has(source)) this.#explain(source, error);
      this.#failing.add(source);
      return undefined;
    }
  }

  #explain(source: Source, error: unknown): void {
    const { cost } = SOURCES[source];
    const absent = source === "metrics" && isUnserved(error);
    if (absent) this.#log.info("The cluster has no metrics API; metrics-server would provide it", { cost });
    else this.#log.warn("Cannot read a source of load reports", { source, cost, error: describeError(error) });
  }
}

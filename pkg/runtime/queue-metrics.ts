import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";
import { sharedMetric } from "../observability/metrics.ts";

export interface QueueMetrics {
  readonly depth: { set(keys: number): void };
  readonly adds: { inc(): void };
  readonly retries: { inc(): void };
  readonly queued: { observe(seconds: number): void };
  readonly worked: { observe(seconds: number): void };
}

/** A gauge whose series are read from their queues when it is scraped. */
class LiveGauge extends Gauge {
  readonly sources = new Map<string, () => number>();

  override get(): ReturnType<Gauge["get"]> {
    for (const [name, read] of this.sources) this.set({ name }, read());
    return super.get();
  }
}

/**
 * The series of one queue, under the names that Kubernetes' own controllers use. All queues share the metrics.
 * `busySeconds` gives the age of each piece of work under way.
 */
export function queueMetrics(registry: Registry, queue: string, busySeconds: () => readonly number[]): QueueMetrics {
  const labelNames = ["name"];
  const counter = (name: string, help: string) => {
    const series = sharedMetric(registry, Counter, { name, help, labelNames }).labels(queue);
    series.inc(0);
    return series;
  };
  const histogram = (name: string, help: string) => {
    const metric = sharedMetric(registry, Histogram, {
      name,
      help,
      labelNames,
      buckets: exponentialBuckets(1e-8, 10, 10),
    });
    metric.zero({ name: queue });
    return metric.labels(queue);
  };
  const live = (name: string, help: string, read: () => number) =>
    sharedMetric(registry, LiveGauge, { name, help, labelNames }).sources.set(queue, read);

  live("workqueue_unfinished_work_seconds", "The time spent so far on the reconciles under way.", () =>
    busySeconds().reduce((sum, seconds) => sum + seconds, 0),
  );
  live("workqueue_longest_running_processor_seconds", "The age of the oldest reconcile under way.", () =>
    Math.max(0, ...busySeconds()),
  );
  const depth = sharedMetric(registry, Gauge, {
    name: "workqueue_depth",
    help: "Keys waiting for a worker.",
    labelNames,
  });
  depth.set({ name: queue }, 0);
  return {
    depth: depth.labels(queue),
    adds: counter("workqueue_adds_total", "Keys added to the queue."),
    retries: counter("workqueue_retries_total", "Keys queued again after a failure."),
    queued: histogram("workqueue_queue_duration_seconds", "How long a key waited for a worker."),
    worked: histogram("workqueue_work_duration_seconds", "How long a key's reconcile took."),
  };
}

import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";

export interface QueueMetrics {
  readonly depth: { set(keys: number): void };
  readonly adds: { inc(): void };
  readonly retries: { inc(): void };
  readonly queued: { observe(seconds: number): void };
  readonly worked: { observe(seconds: number): void };
}

/** The series of one queue, under the names that Kubernetes' own controllers use. All queues share the metrics. */
export function queueMetrics(registry: Registry, queue: string): QueueMetrics {
  const options = (name: string, help: string) => ({ name, help, labelNames: ["name"], registers: [registry] });
  const gauge = (name: string, help: string) => {
    const known = registry.getSingleMetric(name);
    return (known instanceof Gauge ? known : new Gauge(options(name, help))).labels(queue);
  };
  const counter = (name: string, help: string) => {
    const known = registry.getSingleMetric(name);
    return (known instanceof Counter ? known : new Counter(options(name, help))).labels(queue);
  };
  const histogram = (name: string, help: string) => {
    const known = registry.getSingleMetric(name);
    const buckets = exponentialBuckets(1e-4, 10, 7);
    return (known instanceof Histogram ? known : new Histogram({ ...options(name, help), buckets })).labels(queue);
  };
  return {
    depth: gauge("workqueue_depth", "Keys waiting for a worker."),
    adds: counter("workqueue_adds_total", "Keys added to the queue."),
    retries: counter("workqueue_retries_total", "Keys queued again after a failure."),
    queued: histogram("workqueue_queue_duration_seconds", "How long a key waited for a worker."),
    worked: histogram("workqueue_work_duration_seconds", "How long a key's reconcile took."),
  };
}

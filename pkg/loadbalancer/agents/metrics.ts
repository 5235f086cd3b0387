import { Counter, exponentialBuckets, Gauge, Histogram, type Registry } from "prom-client";

export interface LinkMetrics {
  readonly up: { set(value: number): void };
  readonly pending: { set(services: number): void };
  pushed(kind: string, result: string, seconds: number): void;
}

/** Registers the metrics, and returns the means to get one gateway's series. */
export function linkMetrics(registry: Registry): (agent: string) => LinkMetrics {
  const options = (name: string, help: string, ...labels: string[]) => ({
    name: `berth_agent_${name}`,
    help,
    labelNames: ["agent", ...labels],
    registers: [registry],
  });
  const up = new Gauge(options("up", "Whether the gateway accepted the last push or heartbeat."));
  const pending = new Gauge(options("pending_services", "Services whose last change the gateway has not accepted."));
  const pushes = new Counter(options("pushes_total", "Requests to the gateway, by kind and result.", "kind", "result"));
  const durations = new Histogram({
    ...options("push_duration_seconds", "Time until the gateway answered, by kind.", "kind"),
    buckets: exponentialBuckets(0.005, 3, 8),
  });
  return (agent) => ({
    up: up.labels(agent),
    pending: pending.labels(agent),
    pushed(kind, result, seconds) {
      pushes.inc({ agent, kind, result });
      durations.observe({ agent, kind }, seconds);
    },
  });
}

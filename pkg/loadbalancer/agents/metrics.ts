import { Counter, exponentialBuckets, Gauge, Histogram } from "prom-client";
import type { Environment } from "../../runtime/environment.ts";

export interface LinkMetrics {
  readonly up: { set(value: number): void };
  readonly pending: { set(services: number): void };
  /** Makes the request, and counts and times it. */
  counted<T>(kind: string, request: () => Promise<T>, resultOf: (answer: T) => string): Promise<T>;
}

/** Registers the metrics, and returns the means to get one gateway's series. */
export function linkMetrics({ metrics: registry, clock }: Environment): (agent: string) => LinkMetrics {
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
    async counted(kind, request, resultOf) {
      const startedAt = clock.monotonic();
      let result = "unanswered";
      try {
        const answer = await request();
        result = resultOf(answer);
        return answer;
      } finally {
        pushes.inc({ agent, kind, result });
        durations.observe({ agent, kind }, (clock.monotonic() - startedAt) / 1000);
      }
    },
  });
}

import { Counter, Gauge, type Registry } from "prom-client";
import { sharedMetric } from "../../observability/metrics.ts";

export type SinkMetrics = ReturnType<typeof sinkMetrics>;

/** A sink appears under its name, never its URL. */
export function sinkMetrics(registry: Registry, sink: string) {
  const gauge = (name: string, help: string): Gauge.Internal<string> => {
    const series = sharedMetric(registry, Gauge, { name, help, labelNames: ["sink"] }).labels(sink);
    series.set(0);
    return series;
  };
  const attempts = sharedMetric(registry, Counter, {
    name: "berth_notification_attempts_total",
    help: "Attempts to deliver an event to a sink.",
    labelNames: ["sink", "type", "result"],
  });
  return {
    attempted: (type: string, result: string): void => attempts.inc({ sink, type, result }),
    pending: gauge("berth_notifications_pending", "Nodes with an event that the sink has yet to accept."),
    disabled: gauge("berth_notification_sink_disabled", "1 once the sink has answered 410."),
    failingShards: gauge(
      "berth_notification_ledger_failing",
      "ConfigMaps of the ledger that cannot be read or written.",
    ),
  };
}

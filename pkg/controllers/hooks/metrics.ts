import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { HookPoint } from "../../config/berth/hooks.ts";
import { sharedMetric } from "../../observability/metrics.ts";

const RESULTS = ["allow", "defer", "error"] as const;

export interface HookMetrics {
  readonly held: { inc(): void; dec(): void };
  called(result: (typeof RESULTS)[number], seconds: number): void;
}

/** The series of one hook. They start at zero, so that the first failure shows as a rise. */
export function hookMetrics(registry: Registry, point: HookPoint, hook: string): HookMetrics {
  const labels = { point, hook };
  const labelNames = Object.keys(labels);
  const calls = sharedMetric(registry, Counter, {
    name: "berth_hook_calls_total",
    help: "Calls to a hook, by their result.",
    labelNames: [...labelNames, "result"],
  });
  const durations = sharedMetric(registry, Histogram, {
    name: "berth_hook_call_duration_seconds",
    help: "How long calls to a hook took.",
    labelNames,
  });
  const held = sharedMetric(registry, Gauge, {
    name: "berth_hook_held_nodes",
    help: "Nodes that wait for a hook's allowance.",
    labelNames,
  }).labels(labels);
  for (const result of RESULTS) calls.inc({ ...labels, result }, 0);
  held.set(0);
  return {
    held,
    called(result, seconds) {
      calls.inc({ ...labels, result });
      durations.observe(labels, seconds);
    },
  };
}

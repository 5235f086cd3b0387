import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Registry } from "prom-client";
import { hookMetrics } from "../../pkg/controllers/hooks/metrics.ts";
import { registerPoolMetrics } from "../../pkg/controllers/ippool/metrics.ts";
import { sinkMetrics } from "../../pkg/controllers/notify/metrics.ts";
import { NodeSyncs } from "../../pkg/controllers/service/node-syncs.ts";
import { linkMetrics } from "../../pkg/loadbalancer/agents/metrics.ts";
import { registerComponentInfo, registerProcessMetrics } from "../../pkg/observability/process-metrics.ts";
import { circuitMetrics, requestMetrics, windowMetrics } from "../../pkg/openstack/metrics.ts";
import { reconcileMetrics } from "../../pkg/providers/openstack/octavia/metrics.ts";
import { queueMetrics } from "../../pkg/runtime/queue-metrics.ts";

export interface MetricDefinition {
  readonly name: string;
  readonly type: string;
  readonly help: string;
  readonly labels: readonly string[];
  /** The file that defines it, under pkg/. */
  readonly file: string;
}

const PKG = join(import.meta.dirname, "../../pkg");

/** Node.js's own, which prom-client adds. */
export const RUNTIME_METRIC = /^(process|nodejs)_/;

const nothing = () => [];

/** Files that compute names or labels. Each is run just far enough to register its metrics. */
const COMPUTED: Record<string, (metrics: Registry) => unknown> = {
  "controllers/hooks/metrics.ts": (metrics) => hookMetrics(metrics, "beforeDelete", ""),
  "controllers/ippool/metrics.ts": (metrics) => registerPoolMetrics(metrics, nothing, undefined),
  "controllers/notify/metrics.ts": (metrics) => sinkMetrics(metrics, ""),
  "controllers/service/node-syncs.ts": (metrics) => new NodeSyncs({ metrics }, nothing),
  "loadbalancer/agents/metrics.ts": (metrics) => linkMetrics({ metrics }),
  "observability/process-metrics.ts": (metrics) =>
    [registerProcessMetrics, registerComponentInfo].map((register) => register(metrics, "0.0.0")),
  "openstack/metrics.ts": (metrics) =>
    [requestMetrics, circuitMetrics, windowMetrics].map((register) => register(metrics)),
  "providers/openstack/octavia/metrics.ts": (metrics) => reconcileMetrics({ metrics }),
  "runtime/queue-metrics.ts": (metrics) => queueMetrics(metrics, "", nothing),
};

function registered(file: string): MetricDefinition[] {
  const registry = new Registry();
  COMPUTED[file](registry);
  return registry
    .getMetricsAsArray()
    .filter(({ name }) => !RUNTIME_METRIC.test(name))
    .map(({ name, type, help, labelNames }) => ({ name, type, help, labels: labelNames, file }));
}

const START = /new (Counter|Gauge|Histogram|Summary)(?:<.*>)?\(|sharedMetric\([^,()]+, (\w+), /g;
const LITERAL = /^\{\s*name: (".*?"),\s*help:\s*(".*?"),\s*(?:labelNames: (\[["\w, ]*\]),\s*)?(?:buckets|registers|\})/;

/** The definitions in a file's text. One that is not spelt out is an error, so that none is missed. */
export function written(file: string, text: string): MetricDefinition[] {
  return [...text.matchAll(START)].map(({ 0: start, 1: made, 2: shared, index }) => {
    const [, name, help, labels = "[]"] = LITERAL.exec(text.slice(index + start.length)) ?? [];
    if (name === undefined)
      throw new Error(
        `pkg/${file}: begin a metric with literal name, help and labelNames, or add the file to COMPUTED`,
      );
    const type = (made ?? shared).toLowerCase();
    return { name: JSON.parse(name), type, help: JSON.parse(help), labels: JSON.parse(labels), file };
  });
}

/** Every metric of every program, by name. */
export const metricDefinitions = (): MetricDefinition[] =>
  readdirSync(PKG, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"))
    .flatMap((file) => (file in COMPUTED ? registered(file) : written(file, readFileSync(join(PKG, file), "utf8"))))
    // Whatever has a queue registers the queues' metrics too.
    .filter(({ name, file }) => !name.startsWith("workqueue_") || file === "runtime/queue-metrics.ts")
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));

import { collectDefaultMetrics, Gauge, type Registry } from "prom-client";

/** Often enough to show a stall. At the default of 10 ms the sampling is most of what an idle process does. */
const EVENT_LOOP_SAMPLE_MS = 100;

export function registerProcessMetrics(registry: Registry, version: string): void {
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: EVENT_LOOP_SAMPLE_MS });
  new Gauge({
    name: "berth_build_info",
    help: "Always 1. The label gives berth's version.",
    labelNames: ["version"],
    registers: [registry],
  }).set({ version }, 1);
}

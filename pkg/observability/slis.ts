import { Gauge, Registry } from "prom-client";
import { type Check, checksOn, HEALTH_PATHS } from "./health.ts";

/** Adds the health checks to `metrics`, and gives the small registry that Kubernetes' components serve as their SLIs. */
export function registerHealthMetrics(metrics: Registry, checks: readonly Check[]): Registry {
  const slis = new Registry();
  new Gauge({
    name: "kubernetes_healthcheck",
    help: "1 if the check passes on that health path, otherwise 0.",
    labelNames: ["name", "type"],
    registers: [metrics, slis],
    collect() {
      for (const path of HEALTH_PATHS)
        for (const check of checksOn(path, checks))
          this.set({ name: check.name, type: path.slice(1) }, check.problem() ? 0 : 1);
    },
  });
  const started = metrics.getSingleMetric("process_start_time_seconds");
  if (started) slis.registerMetric(started);
  return slis;
}

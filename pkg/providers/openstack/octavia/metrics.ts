import { Counter, Histogram } from "prom-client";
import { RetryLaterError } from "../../../cloudprovider/errors.ts";
import type { Environment } from "../../../runtime/environment.ts";

export type Operation = `loadbalancer_${"ensure" | "update" | "delete"}`;
export type Measure = <T>(operation: Operation, pass: () => Promise<T>) => Promise<T>;

const STEPS = Array.from({ length: 12 }, (_, index) => (index + 1) * 2.5);

/** OCCM's names and buckets, for the dashboards that were built on them. Waiting is no error. */
export function reconcileMetrics({ metrics, clock }: Environment): Measure {
  const common = (suffix: string, help: string) => ({
    name: `cloudprovider_openstack_reconcile_${suffix}`,
    help,
    labelNames: ["operation"],
    registers: [metrics],
  });
  const total = new Counter(common("total", "Passes over a Service's Octavia load balancer."));
  const errors = new Counter(common("errors_total", "Passes over a Service's Octavia load balancer that failed."));
  const duration = new Histogram({
    ...common("duration_seconds", "How long a pass over a Service's Octavia load balancer took."),
    buckets: [0.01, 0.05, 0.1, 0.5, 1, ...STEPS, 50, 75, 100, 1000],
  });
  return async (operation, pass) => {
    const began = clock.monotonic();
    try {
      return await pass();
    } catch (error) {
      if (!(error instanceof RetryLaterError)) errors.inc({ operation });
      throw error;
    } finally {
      total.inc({ operation });
      duration.observe({ operation }, (clock.monotonic() - began) / 1000);
    }
  };
}

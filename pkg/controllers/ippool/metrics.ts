import { Gauge, type Registry } from "prom-client";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import type { Pool } from "./pool.ts";
import type { Shortages } from "./shortages.ts";

type Pools = () => Iterable<{ readonly pool: Pool; readonly config: NodeNetworkConfig | undefined }>;

/** Sums by subnet, which is what runs out. Each agent reports on its own Node. */
export function registerPoolMetrics(registry: Registry, pools: Pools, shortages: Shortages): void {
  function gauge(name: string, help: string, labelNames: string[], collect: (gauge: Gauge) => void): void {
    const metric: Gauge = new Gauge({
      name,
      help,
      labelNames: ["subnet", ...labelNames],
      registers: [registry],
      collect() {
        metric.reset();
        collect(metric);
      },
    });
  }

  gauge(
    "berth_ippool_pools",
    "Pools of pod addresses, by the reason of their Ready condition.",
    ["reason"],
    (metric) => {
      for (const { pool, config } of pools()) {
        const ready = config?.status?.conditions?.find(({ type }) => type === "Ready");
        metric.inc({ subnet: pool.subnetID, reason: ready?.reason ?? "Pending" });
      }
    },
  );
  gauge(
    "berth_ippool_addresses",
    "Pod addresses that agents have requested, and been assigned.",
    ["state"],
    (metric) => {
      for (const { pool, config } of pools()) {
        const requested = Math.min(config?.spec.requestedIPCount ?? 0, pool.scaler.maxIPs);
        metric.inc({ subnet: pool.subnetID, state: "requested" }, requested);
        metric.inc({ subnet: pool.subnetID, state: "assigned" }, config?.status?.ips?.length ?? 0);
      }
    },
  );
  gauge("berth_ippool_subnet_exhausted", "1 while a subnet is short of addresses for its pools.", [], (metric) => {
    for (const { pool } of pools()) metric.set({ subnet: pool.subnetID }, shortages.of(pool.subnetID) ? 1 : 0);
  });
}

import { Counter, Gauge, type Registry } from "prom-client";
import type { ConnectionCounts } from "./connection-counts.ts";
import type { BackendHealth } from "./health/backend-health.ts";

/** These are worked out when they are asked for, so that a change to the table pays nothing for them. */
export function registerTrafficMetrics(registry: Registry, counts: ConnectionCounts, health: BackendHealth): void {
  const registers = [registry];
  new Counter({
    name: "berth_gateway_service_connections_total",
    help: "Connections and UDP flows that were sent to a backend.",
    labelNames: ["service"],
    registers,
    async collect() {
      const totals = await counts.totals();
      this.reset();
      for (const [service, total] of totals) this.inc({ service }, total);
    },
  });
  new Gauge({
    name: "berth_gateway_service_backends",
    help: "A Service's endpoints that are checked, by state.",
    labelNames: ["service", "state"],
    registers,
    collect() {
      this.reset();
      for (const [service, { up, down }] of health.serviceTallies()) {
        this.set({ service, state: "up" }, up);
        this.set({ service, state: "down" }, down);
      }
    },
  });
  new Gauge({
    name: "berth_gateway_nodes",
    help: "Node addresses that are checked, by state.",
    labelNames: ["state"],
    registers,
    collect() {
      const { up, down } = health.nodeTally;
      this.set({ state: "up" }, up);
      this.set({ state: "down" }, down);
    },
  });
}

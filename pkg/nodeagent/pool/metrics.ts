import { Counter, Gauge, Histogram, type Registry } from "prom-client";

export function poolMetrics(registry: Registry) {
  const registers = [registry];
  return {
    addresses: new Gauge({
      name: "berth_node_pool_addresses",
      help: "The pool's addresses, by state. Their sum is the pool's size.",
      labelNames: ["state"],
      registers,
    }),
    requested: new Gauge({
      name: "berth_node_pool_requested_addresses",
      help: "The size that the agent asks for.",
      registers,
    }),
    waiting: new Gauge({ name: "berth_node_pool_waiting_adds", help: "ADDs that have no answer yet.", registers }),
    addSeconds: new Histogram({
      name: "berth_node_pool_add_duration_seconds",
      help: "The time to answer an ADD, with the wait for a free address.",
      labelNames: ["result"],
      buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 5, 10],
      registers,
    }),
    ended: new Counter({
      name: "berth_node_pool_leases_ended_total",
      help: "Leases that have ended, by what ended them.",
      labelNames: ["by"],
      registers,
    }),
    damaged: new Gauge({
      name: "berth_node_pool_lease_file_damaged",
      help: "1 if this run of the agent had to set the lease file aside.",
      registers,
    }),
  };
}

export type PoolMetrics = ReturnType<typeof poolMetrics>;

import { Histogram, type Registry } from "prom-client";

const buckets = [1, 4, 16, 64, 256, 1024];

/** Addresses are written before the taint goes, so both of the standard delays end at the same moment. */
export const delayHistograms = (registry: Registry): readonly Histogram[] => [
  new Histogram({
    name: "node_controller_cloud_provider_taint_removal_delay_seconds",
    help: "Time from a Node's creation until it lost its taint.",
    buckets,
    registers: [registry],
  }),
  new Histogram({
    name: "node_controller_initial_node_sync_delay_seconds",
    help: "Time from a Node's creation until it was initialised.",
    buckets,
    registers: [registry],
  }),
];

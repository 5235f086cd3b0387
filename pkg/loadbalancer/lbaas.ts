import { Gauge, type Registry } from "prom-client";
import { LBAAS_MANAGED } from "../cloudprovider/annotations.ts";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";

/** With LBAAS_MANAGED, all that ch-k8s-lbaas stores on a Service. */
export const INBOUND_PORT = "cah-loadbalancer.k8s.cloudandheat.com/inbound-port";

/** The port that ch-k8s-lbaas chose for a Service that it served. */
export const inheritedPort = ({ annotations }: LoadBalancedService): string | undefined =>
  (annotations[LBAAS_MANAGED] === "true" && annotations[INBOUND_PORT]) || undefined;

/** What ch-k8s-lbaas needs to find, should it take over again. */
export const lbaasAnnotations = (portID: string): Record<string, string> => ({
  [LBAAS_MANAGED]: "true",
  [INBOUND_PORT]: portID,
});

/** Those to remove from a released Service. A user's opt-out stays. */
export const lbaasTraces = ({ annotations }: LoadBalancedService): string[] =>
  annotations[LBAAS_MANAGED] === "true" ? [LBAAS_MANAGED, INBOUND_PORT] : [INBOUND_PORT];

export function registerLbaasGauge(registry: Registry, mapped: () => number): void {
  const gauge: Gauge = new Gauge({
    name: "ch_k8s_lbaas_controller_services_total",
    help: "Services that have an address on the gateways.",
    labelNames: ["state"],
    registers: [registry],
    collect: () => gauge.set({ state: "mapped" }, mapped()),
  });
}

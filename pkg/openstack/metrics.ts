import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { ServiceName } from "./errors.ts";

/** `request` is `<resource>_<verb>`, such as `port_list`. */
export type RecordRequest = (request: string, seconds: number, failed: boolean) => void;

/** Under the names that openstack-cloud-controller-manager uses, so that dashboards keep working. */
export function requestMetrics(registry: Registry): RecordRequest {
  const labelled = { labelNames: ["request"], registers: [registry] };
  const durations = new Histogram({
    name: "openstack_api_request_duration_seconds",
    help: "How long a request to OpenStack took.",
    ...labelled,
  });
  const requests = new Counter({ name: "openstack_api_requests_total", help: "Requests to OpenStack.", ...labelled });
  const errors = new Counter({
    name: "openstack_api_request_errors_total",
    help: "Requests to OpenStack that did not succeed.",
    ...labelled,
  });
  return (request, seconds, failed) => {
    durations.observe({ request }, seconds);
    requests.inc({ request });
    errors.inc({ request }, failed ? 1 : 0);
  };
}

export type RecordCircuit = (service: ServiceName, state: "open" | "closed") => void;

export function circuitMetrics(registry: Registry): RecordCircuit {
  const labelled = { labelNames: ["service"], registers: [registry] };
  const open = new Gauge({
    name: "berth_openstack_circuit_open",
    help: "1 while calls to a failing OpenStack service are paused, or go one at a time.",
    ...labelled,
  });
  const pauses = new Counter({
    name: "berth_openstack_circuit_pauses_total",
    help: "Times that calls to an OpenStack service were paused.",
    ...labelled,
  });
  return (service, state) => {
    const value = state === "open" ? 1 : 0;
    open.set({ service }, value);
    pauses.inc({ service }, value);
  };
}

export type RecordWindow = (service: ServiceName, limit: number) => void;

export function windowMetrics(registry: Registry): RecordWindow {
  const limits = new Gauge({
    name: "berth_openstack_concurrency_limit",
    help: "The most calls that an OpenStack service gets at once. It falls when the service answers 429 or 503.",
    labelNames: ["service"],
    registers: [registry],
  });
  return (service, limit) => limits.set({ service }, limit);
}

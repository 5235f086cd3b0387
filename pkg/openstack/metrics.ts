import { Counter, Histogram, type Registry } from "prom-client";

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

/** A graph: its title, Grafana's name for its unit, and its query with the legend. */
type Graph = readonly [title: string, unit: string, query: readonly [expr: string, legend: string]];

/** Kubernetes' components and OCCM have metrics of the same names. */
const OURS = '{job=~"berth-.+"}';

const legend = (labels: string) => labels.replaceAll(/\w+/g, "{{$&}}").replaceAll(",", "");
const sum = (series: string, by: string) => [`sum by (${by}) (${series})`, legend(by)] as const;
const max = (series: string, by: string) => [`max by (${by}) (${series})`, legend(by)] as const;
const rate = (series: string, by: string) => sum(`rate(${series}[$__rate_interval])`, by);
const slowest = (buckets: string, by: string) =>
  [`histogram_quantile(0.99, ${rate(buckets, `le, ${by}`)[0]})`, legend(by)] as const;

const ROWS: Record<string, readonly Graph[]> = {
  Overview: [
    ["Leader", "none", max(`leader_election_master_status${OURS}`, "instance, name")],
    ["Processes, by version", "none", sum("berth_build_info", "job, version")],
    ["Failures of Services", "ops", rate("berth_service_failures_total", "reason")],
  ],
  Work: [
    ["Waiting for a worker", "none", sum(`workqueue_depth${OURS}`, "name")],
    ["Retries", "ops", rate(`workqueue_retries_total${OURS}`, "name")],
    ["Oldest work under way", "s", max(`workqueue_longest_running_processor_seconds${OURS}`, "name")],
    ["Steps of cloud changes", "none", sum("berth_plan_steps", "state")],
    ["Nodes held by hooks", "none", sum("berth_hook_held_nodes", "point, hook")],
    ["Nodes with unsent events", "none", sum("berth_notifications_pending", "sink")],
  ],
  OpenStack: [
    ["Requests", "reqps", rate(`openstack_api_requests_total${OURS}`, "request")],
    ["Errors, with 404s", "reqps", rate(`openstack_api_request_errors_total${OURS}`, "request")],
    ["Latency, 99th percentile", "s", slowest(`openstack_api_request_duration_seconds_bucket${OURS}`, "request")],
    ["Circuit breaker open", "none", max("berth_openstack_circuit_open", "service")],
    ["Calls allowed at once", "none", max("berth_openstack_concurrency_limit", "instance, service")],
    ["Credentials stale", "none", max("berth_credentials_stale", "instance")],
  ],
  Gateways: [
    ["Accepts the table", "none", max("berth_agent_up", "agent")],
    ["Services not yet accepted", "none", max("berth_agent_pending_services", "agent")],
    ["Master", "none", max("berth_gateway_master", "instance")],
    ["New connections", "cps", rate("berth_gateway_service_connections_total", "service")],
    ["Backends down", "none", max('berth_gateway_service_backends{state="down"} > 0', "service")],
    ["Nodes", "none", max("berth_gateway_nodes", "instance, state")],
  ],
  "Interfaces and pod addresses": [
    ["Interface slots", "none", sum("berth_interface_slots", "phase, reason")],
    ["Pod addresses", "none", sum("berth_ippool_addresses", "subnet, state")],
    ["Time to an address, 99th percentile", "s", slowest("berth_node_pool_add_duration_seconds_bucket", "result")],
  ],
  Processes: [
    ["Requests to Kubernetes", "reqps", rate(`rest_client_requests_total${OURS}`, "job, code")],
    ["Memory of the largest", "bytes", max(`process_resident_memory_bytes${OURS}`, "job")],
    ["CPU of the busiest, in cores", "none", max(`rate(process_cpu_seconds_total${OURS}[$__rate_interval])`, "job")],
  ],
};

const datasource = { type: "prometheus", uid: "${datasource}" };
const [COLUMNS, WIDTH, HEIGHT] = [3, 8, 7];

function* panels() {
  let top = 0;
  for (const [row, graphs] of Object.entries(ROWS)) {
    yield { type: "row", title: row, collapsed: false, gridPos: { x: 0, y: top++, w: COLUMNS * WIDTH, h: 1 } };
    for (const [index, [title, unit, [expr, legendFormat]]] of graphs.entries()) {
      yield {
        type: "timeseries",
        title,
        datasource,
        gridPos: { x: (index % COLUMNS) * WIDTH, y: top + Math.floor(index / COLUMNS) * HEIGHT, w: WIDTH, h: HEIGHT },
        fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
        targets: [{ refId: "A", expr, legendFormat }],
      };
    }
    top += Math.ceil(graphs.length / COLUMNS) * HEIGHT;
  }
}

export function dashboard() {
  const model = {
    uid: "berth",
    title: "berth",
    description: "Written by `npm run generate:manifests` from hack/manifests/dashboard.ts.",
    schemaVersion: 39,
    time: { from: "now-3h", to: "now" },
    refresh: "1m",
    graphTooltip: 1,
    templating: { list: [{ name: "datasource", label: "Data source", type: "datasource", query: "prometheus" }] },
    panels: [...panels()].map((panel, index) => ({ id: index + 1, ...panel })),
  };
  return `${JSON.stringify(model, null, 2)}\n`;
}

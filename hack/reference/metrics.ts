import { code, page, table } from "./markdown.ts";
import { type MetricDefinition, metricDefinitions } from "./metrics-definitions.ts";

/** The first that fits says which programs have a metric. */
const SECTIONS: readonly [title: string, fits: (metric: MetricDefinition) => boolean][] = [
  ["Every program", ({ name }) => name === "berth_build_info"],
  ["berth-ccm and berth-node", ({ name }) => /^(workqueue|rest_client)_/.test(name)],
  ["berth-gateway", ({ file }) => file.startsWith("gateway/")],
  ["berth-node", ({ file }) => file.startsWith("nodeagent/")],
  ["berth-ccm", () => true],
];

/** What a metric's help text has no room for, by the start of its name. */
const NOTES: Record<string, string> = {
  berth_agent_: "See [the protocol](../gateway-protocol.md#metrics).",
  berth_credentials_stale: "See [Changing credentials](../configuration.md#changing-credentials).",
  berth_gateway_master: "See [Gateways](../gateways.md).",
  berth_gateway_nodes: "See [Forwarding](../forwarding.md#metrics).",
  berth_gateway_requests_total: "See [the answers](../gateway-protocol.md#answers).",
  berth_gateway_service_: "See [Forwarding](../forwarding.md#metrics).",
  berth_hook_: "See [Hooks](../hooks.md#metrics).",
  berth_interface_: "See [Secondary interfaces](../interfaces.md#when-it-is-not-ready).",
  berth_ippool_: "See [Pod addresses](../pod-ips.md#metrics).",
  berth_load_report_duration_seconds: "Its count is the number of reports.",
  berth_load_source_up: "The sources of [a report](../load-reports.md) are `pods` and `metrics`.",
  berth_node_changes_total: "See [the agent](../node-agent.md#health-and-metrics).",
  berth_node_pool_: "See [the agent](../node-agent.md#health-and-metrics).",
  berth_node_sync_: "See [Node sync](../node-sync.md#when).",
  berth_notification: "See [Notifications](../notifications.md#metrics).",
  berth_openstack_circuit_open: "Each service, such as `nova`, has [a breaker](../operations.md#cloud-outages).",
  berth_openstack_concurrency_limit: "It [starts at 10](../operations.md#sharing-the-load).",
  kubernetes_healthcheck: "`type` is [the path](../secure-port.md).",
  node_controller_: "See [Nodes](../nodes.md#metrics).",
  openstack_api_requests_total: "A `request` is a resource and a verb, such as `port_list`.",
  workqueue_depth: "`name` is a controller's queue, such as `Nodes`, `service` or `Routes`.",
  workqueue_retries_total: "If it keeps rising, something keeps failing.",
};

function row({ name, type, labels, help }: MetricDefinition) {
  const note = Object.entries(NOTES).find(([start]) => name.startsWith(start))?.[1];
  return [code(name), type, labels.map(code).join(", "), note ? `${help} ${note}` : help];
}

export function metricsPage() {
  const metrics = metricDefinitions();
  const unused = Object.keys(NOTES).find((start) => !metrics.some(({ name }) => name.startsWith(start)));
  if (unused) throw new Error(`no metric begins with ${unused}; remove its note`);
  const titleOf = (metric: MetricDefinition) => SECTIONS.find(([, fits]) => fits(metric))?.[0];
  return page(
    "the metrics' definitions in pkg/",
    "# Metrics",
    [
      "Each program serves `/metrics`: `berth-ccm` on [its secure port](../secure-port.md), `berth-gateway` on its only port, and",
      "`berth-node` on [its HTTP address](../node-agent.md#health-and-metrics). A feature's metrics appear once it runs, so a standby",
      "has few. Every program also has `process_*` and `nodejs_*`, for memory, CPU, descriptors and event-loop lag.",
      "[The runbook](../runbook.md) has the alerts and the dashboard.",
    ].join("\n"),
    ...SECTIONS.map(([title]) => title)
      .toSorted()
      .flatMap((title) => [
        `## ${title}`,
        table(["Name", "Type", "Labels", "Meaning"], metrics.filter((metric) => titleOf(metric) === title).map(row)),
      ]),
  );
}

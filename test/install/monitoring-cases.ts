/** Series with a sample each minute, in promtool's notation. */
type Series = Record<string, string>;

interface Case {
  readonly fires: Series;
  /** The alert's own labels, when it fires. */
  readonly labels: Record<string, string>;
  /** Near misses. */
  readonly quiet: readonly Series[];
}

/** Every case is judged at this minute. */
export const NOW = 70;
const [ONE, ZERO, RISING] = ["1+0x70", "0+0x70", "0+10x70"];
/** It turned just now. */
const [JUST_ONE, JUST_ZERO] = ["0+0x69 1", "1+0x69 0"];
/** A counter that rose once, a few minutes ago. */
const ONCE = "0+0x66 1+0x3";

const ccm = 'job="berth-ccm"';
const target = { job: "berth-ccm", instance: "a" };
const at = `${ccm},instance="a"`;

const gauge = (series: string, labels: Case["labels"], ...quiet: Series[]): Case => ({
  fires: { [series]: ONE },
  labels,
  quiet: [{ [series]: ZERO }, { [series]: JUST_ONE }, ...quiet],
});
const counter = (series: string, labels: Case["labels"], ...others: string[]): Case => ({
  fires: { [series]: RISING },
  labels,
  quiet: [{ [series]: "5+0x70" }, { [series]: ONCE }, ...others.map((other) => ({ [other]: RISING }))],
});

const cloud = (request: string, errors: string, job = ccm) => ({
  [`openstack_api_requests_total{${job},request="${request}"}`]: RISING,
  [`openstack_api_request_errors_total{${job},request="${request}"}`]: errors,
});
const kubernetes = (code: string, rise: string) => ({
  [`rest_client_requests_total{${at},code="200"}`]: RISING,
  [`rest_client_requests_total{${at},code="${code}"}`]: rise,
});
const agents = (a: string, b: string) => ({ 'berth_agent_up{agent="a"}': a, 'berth_agent_up{agent="b"}': b });
const masters = (a: string, b: string, frontends = ONE, job = "berth-gateway") => ({
  [`berth_gateway_master{job="${job}",instance="a"}`]: a,
  [`berth_gateway_master{job="${job}",instance="b"}`]: b,
  [`berth_gateway_frontends{job="${job}",instance="a"}`]: frontends,
});
const health = (metric: string, labels: string, up: string, down: string) => ({
  [`${metric}{${labels},state="up"}`]: up,
  [`${metric}{${labels},state="down"}`]: down,
});
const nodes = (up: string, down: string) => health("berth_gateway_nodes", 'instance="a"', up, down);
const backends = (instance: string, up: string, down: string) =>
  health("berth_gateway_service_backends", `instance="${instance}",service="shop/web"`, up, down);
const longest = (job: string, values: string) => ({
  [`workqueue_longest_running_processor_seconds{job="${job}",name="service"}`]: values,
});

const CASES: readonly [alert: string, Case][] = [
  [
    "BerthNotRunning",
    {
      fires: { 'running_managed_controllers{job="kube-controller-manager"}': ONE },
      labels: { job: "berth-ccm" },
      quiet: [ONE, "1+0x67 stale"].map((values) => ({ [`running_managed_controllers{${ccm}}`]: values })),
    },
  ],
  [
    "BerthTargetDown",
    {
      fires: { [`up{${at}}`]: ZERO },
      labels: target,
      quiet: [{ [`up{${at}}`]: JUST_ZERO }, { 'up{job="other"}': ZERO }],
    },
  ],
  ["BerthCloudUnreachable", gauge('berth_openstack_circuit_open{service="nova"}', { service: "nova" })],
  [
    "BerthCloudRequestsFailing",
    {
      fires: cloud("token_create", RISING),
      labels: { request: "token_create" },
      quiet: [cloud("port_list", "0+2x70"), cloud("server_get", RISING), cloud("port_list", RISING, 'job="occm"')],
    },
  ],
  ["BerthCredentialsStale", gauge(`berth_credentials_stale{${at}}`, target)],
  [
    "BerthKubernetesRequestsFailing",
    {
      fires: kubernetes("<error>", RISING),
      labels: target,
      quiet: [kubernetes("500", "0+1x70"), kubernetes("404", RISING)],
    },
  ],
  [
    "BerthNodeDeletionsWithheld",
    gauge('berth_node_deletions_withheld{reason="NodeDeletionPaused"}', { reason: "NodeDeletionPaused" }),
  ],
  ["BerthServiceFailing", counter('berth_service_failures_total{reason="QuotaExceeded"}', { reason: "QuotaExceeded" })],
  [
    "BerthWorkFailing",
    counter(
      `workqueue_retries_total{${ccm},name="Routes"}`,
      { job: "berth-ccm", name: "Routes" },
      `workqueue_retries_total{${ccm},name="service"}`,
      'workqueue_retries_total{job="apiserver",name="Routes"}',
    ),
  ],
  [
    "BerthWorkStuck",
    {
      fires: longest("berth-ccm", "0+60x70"),
      labels: { job: "berth-ccm", name: "service" },
      quiet: [longest("berth-ccm", "600+0x70"), longest("apiserver", "0+60x70")],
    },
  ],
  [
    "BerthHookFailing",
    counter(
      'berth_hook_calls_total{point="beforeDelete",hook="cmdb",result="error"}',
      { point: "beforeDelete", hook: "cmdb" },
      'berth_hook_calls_total{point="beforeDelete",hook="cmdb",result="defer"}',
    ),
  ],
  ...["berth_notifications_pending", "berth_notification_sink_disabled", "berth_notification_ledger_failing"].map(
    (metric): [string, Case] => ["BerthNotificationsStuck", gauge(`${metric}{sink="ops"}`, { sink: "ops" })],
  ),
  ["BerthGatewayBehind", { fires: agents(ZERO, ONE), labels: { agent: "a" }, quiet: [agents(JUST_ZERO, ONE)] }],
  ["BerthAllGatewaysBehind", { fires: agents(ZERO, ZERO), labels: {}, quiet: [agents(ZERO, ONE), {}] }],
  ...[ZERO, ONE].map((both): [string, Case] => [
    "BerthGatewayMasterCount",
    {
      fires: masters(both, both),
      labels: { job: "berth-gateway" },
      quiet: [masters(both, both, ZERO), { ...masters(ONE, ZERO), ...masters(ZERO, ONE, ONE, "berth-gateway-b") }],
    },
  ]),
  [
    "BerthGatewayNodesDown",
    { fires: nodes(ZERO, ONE), labels: { instance: "a", state: "up" }, quiet: [nodes(ONE, ONE), nodes(ZERO, ZERO)] },
  ],
  [
    "BerthServiceBackendsDown",
    {
      fires: backends("a", ZERO, ONE),
      labels: { service: "shop/web" },
      quiet: [backends("a", ZERO, ZERO), { ...backends("a", ZERO, ONE), ...backends("b", ONE, ZERO) }],
    },
  ],
  [
    "BerthLinkFailed",
    gauge(
      'berth_node_links{instance="a",phase="Failed"}',
      { instance: "a", phase: "Failed" },
      { 'berth_node_links{phase="Configured"}': ONE },
    ),
  ],
  ["BerthPortsStranded", gauge("berth_interface_stranded_ports", {})],
  ["BerthSubnetExhausted", gauge('berth_ippool_subnet_exhausted{subnet="s"}', { subnet: "s" })],
  [
    "BerthPodAddressesFailing",
    counter(
      'berth_node_pool_add_duration_seconds_count{instance="a",result="unavailable"}',
      { instance: "a" },
      'berth_node_pool_add_duration_seconds_count{instance="a",result="leased"}',
    ),
  ],
];

export const casesOf = (alert: string) => CASES.filter(([name]) => name === alert).map(([, one]) => one);

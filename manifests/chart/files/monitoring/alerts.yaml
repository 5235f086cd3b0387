# A Prometheus rule file. It expects the jobs berth-ccm, berth-node and, for each group of gateways, one whose name begins
# with berth-gateway.
groups:
  - name: berth-ccm
    rules:
      - alert: BerthNotRunning
        expr: absent(running_managed_controllers{job="berth-ccm"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No replica of berth-ccm runs its controllers."
          runbook_url: docs/runbook.md#berthnotrunning
      - alert: BerthTargetDown
        expr: up{job=~"berth-(ccm|node|gateway.*)"} == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped."
          runbook_url: docs/runbook.md#berthtargetdown
      - alert: BerthCloudUnreachable
        expr: max by (service) (berth_openstack_circuit_open) == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Calls to {{ $labels.service }} are held back because it keeps failing."
          runbook_url: docs/runbook.md#berthcloudunreachable
      - alert: BerthCloudRequestsFailing
        # A 404 counts as an error, and is a normal answer to a get or a delete.
        expr: |-
          sum by (request) (rate(openstack_api_request_errors_total{job="berth-ccm", request!~".+_(get|delete)"}[10m]))
          / sum by (request) (rate(openstack_api_requests_total{job="berth-ccm"}[10m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Most {{ $labels.request }} requests to OpenStack fail."
          runbook_url: docs/runbook.md#berthcloudrequestsfailing
      - alert: BerthCredentialsStale
        expr: berth_credentials_stale == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "berth-ccm at {{ $labels.instance }} cannot use the credentials in its files."
          runbook_url: docs/runbook.md#berthcredentialsstale
      - alert: BerthKubernetesRequestsFailing
        expr: |-
          sum by (job, instance) (rate(rest_client_requests_total{job=~"berth-(ccm|node)", code=~"401|5..|<error>"}[10m]))
          / sum by (job, instance) (rate(rest_client_requests_total{job=~"berth-(ccm|node)"}[10m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Requests of {{ $labels.job }} at {{ $labels.instance }} to Kubernetes fail."
          runbook_url: docs/runbook.md#berthkubernetesrequestsfailing
      - alert: BerthNodeDeletionsWithheld
        expr: max by (reason) (berth_node_deletions_withheld) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nodes whose server is gone are kept, with {{ $labels.reason }}."
          runbook_url: docs/runbook.md#berthnodedeletionswithheld
      - alert: BerthServiceFailing
        expr: sum by (reason) (increase(berth_service_failures_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A Service keeps failing with {{ $labels.reason }}."
          runbook_url: docs/runbook.md#berthservicefailing
      - alert: BerthWorkFailing
        expr: sum by (job, name) (increase(workqueue_retries_total{job=~"berth-(ccm|node)", name!="service"}[10m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Work in the queue {{ $labels.name }} of {{ $labels.job }} keeps failing."
          runbook_url: docs/runbook.md#berthworkfailing
      - alert: BerthWorkStuck
        expr: workqueue_longest_running_processor_seconds{job=~"berth-(ccm|node)"} > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One piece of work in the queue {{ $labels.name }} has run for over 15 minutes."
          runbook_url: docs/runbook.md#berthworkstuck
      - alert: BerthHookFailing
        expr: sum by (point, hook) (increase(berth_hook_calls_total{result="error"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.point }} hook {{ $labels.hook }} keeps failing."
          runbook_url: docs/runbook.md#berthhookfailing
      - alert: BerthNotificationsStuck
        expr: |-
          max by (sink) (
            berth_notifications_pending > 0 or berth_notification_sink_disabled > 0 or berth_notification_ledger_failing > 0
          )
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Events do not reach the sink {{ $labels.sink }}."
          runbook_url: docs/runbook.md#berthnotificationsstuck
  - name: berth-gateway
    rules:
      - alert: BerthGatewayBehind
        expr: max by (agent) (berth_agent_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The gateway {{ $labels.agent }} does not accept berth-ccm's table."
          runbook_url: docs/runbook.md#berthgatewaybehind
      - alert: BerthAllGatewaysBehind
        expr: max(berth_agent_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No gateway accepts berth-ccm's table."
          runbook_url: docs/runbook.md#berthallgatewaysbehind
      - alert: BerthGatewayMasterCount
        expr: sum by (job) (berth_gateway_master) != 1 and max by (job) (berth_gateway_frontends) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The gateways of {{ $labels.job }} do not have exactly one master."
          runbook_url: docs/runbook.md#berthgatewaymastercount
      - alert: BerthGatewayNodesDown
        expr: berth_gateway_nodes{state="up"} == 0 and ignoring (state) berth_gateway_nodes{state="down"} > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No Node answers the gateway {{ $labels.instance }}."
          runbook_url: docs/runbook.md#berthgatewaynodesdown
      - alert: BerthServiceBackendsDown
        expr: |-
          max by (service) (berth_gateway_service_backends{state="up"}) == 0
          and max by (service) (berth_gateway_service_backends{state="down"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "No backend of {{ $labels.service }} answers any gateway."
          runbook_url: docs/runbook.md#berthservicebackendsdown
  - name: berth-interfaces
    rules:
      - alert: BerthLinkFailed
        expr: berth_node_links{phase="Failed"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "berth-node at {{ $labels.instance }} cannot set up a link."
          runbook_url: docs/runbook.md#berthlinkfailed
      - alert: BerthPortsStranded
        expr: max(berth_interface_stranded_ports) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Ports are attached to servers that have left the cluster."
          runbook_url: docs/runbook.md#berthportsstranded
      - alert: BerthSubnetExhausted
        expr: max by (subnet) (berth_ippool_subnet_exhausted) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The subnet {{ $labels.subnet }} has too few addresses for its pods."
          runbook_url: docs/runbook.md#berthsubnetexhausted
      - alert: BerthPodAddressesFailing
        expr: sum by (instance) (increase(berth_node_pool_add_duration_seconds_count{result!="leased"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Pods at {{ $labels.instance }} get no address."
          runbook_url: docs/runbook.md#berthpodaddressesfailing

# Required. It marks cloud resources as this cluster's: two clusters with one ID delete each other's. To find it:
#   kubectl -n default get service kubernetes -o jsonpath='{.metadata.uid}'
# After a restore into a new cluster, keep the old one.
clusterID: ""
# When replacing another controller manager, its --cluster-name.
clusterName: kubernetes
# The pod network: one CIDR, or one of each family. Routes need it. So does berth-node, or a pod gets no answer from
# a secondary address of its own Node.
clusterCIDRs: []

# openstack, or static for the addresses in config.gateway.staticAddresses.
provider: openstack
# A Secret that you make in the release's namespace. Each of its keys becomes a file in /etc/berth: cloud.conf, and
# whatever that or `config` names, such as the gateways' key.
existingSecret: cloud-config
cloudConfigKey: cloud.conf

# berth.yaml, as docs/configuration.md describes it. The roles follow it, and a change restarts the Pods.
config: {}

# A controller that is off gets no rights.
controllers:
  node: true
  lifecycle: true
  service: true
  # It runs only if cloud.conf has a router-id.
  route: true

# Secondary interfaces: two CRDs and their controller. Needs Kubernetes 1.30 or later.
interfaces:
  enabled: false
# Pod addresses from Neutron: one more CRD and its controller. Needs `interfaces`.
podIPs:
  enabled: false
crds:
  # Off if you apply manifests/crds yourself. The chart never deletes a CRD.
  install: true
ledgers:
  # With a sink in config.notifications: make its ledgerNamespace. Off if that exists. The chart never deletes it.
  createNamespace: true

image:
  repository: berth-ccm
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which then decides.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

replicas: 2
# A Node has room for one replica. Ask for no more than there are Nodes that match nodeSelector, counted at each
# install and upgrade. `helm template` cannot count them.
fitReplicasToNodes: true
disruptionBudget:
  enabled: true
leaderElection:
  # In kube-system. Under the default, berth and the manager that it replaces never work at once.
  leaseName: cloud-controller-manager
  # For a move from the in-tree provider.
  migration: false

# Further flags of berth-ccm, as --name=value. Those that the chart sets are refused.
extraArgs: []
# Such as HTTPS_PROXY, in a container's form.
extraEnv: []
resources:
  requests: { cpu: 100m, memory: 128Mi }
# Whoever is root on these Nodes has the cloud's credentials. Set the default key to null to drop it.
nodeSelector:
  node-role.kubernetes.io/control-plane: ""
# Besides those that a new control-plane Node needs.
extraTolerations: []
podLabels: {}
podAnnotations: {}

securePort:
  port: 10258
  # Listen on all of the Node's addresses, and not only on loopback. A ServiceMonitor implies it.
  exposed: false
  # When exposed: IPv6 as well as IPv4.
  ipv6: false
  # A Secret with tls.crt, tls.key and ca.crt, and a name in that certificate. Without them the certificate is
  # self-signed, and the ServiceMonitor does not verify it.
  tlsSecret: ""
  serverName: ""

# All but the dashboard need the Prometheus Operator's CRDs.
monitoring:
  # For the monitors and rules: whatever your Prometheus selects them by.
  labels: {}
  interval: 30s
  # With an account of its own, which may only read /metrics.
  serviceMonitor:
    enabled: false
  # For berth-node, whose metrics then are open to whoever reaches port 15210 of a Node.
  podMonitor:
    enabled: false
  # The alerts of manifests/monitoring. Something must scrape berth-ccm as the job berth-ccm, as the ServiceMonitor does.
  rules:
    enabled: false
    # Where your people read docs/runbook.md.
    runbookURL: docs/runbook.md
    # Names of alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# berth-node, a privileged DaemonSet, and the admission policies that confine it. Needs `interfaces`.
nodeAgent:
  enabled: false
  # A whole reference to an image with berth-node, iproute2, nftables and ldd in it. `image` if empty.
  image: ""
  kubeletDir: /var/lib/kubelet
  extraArgs: []
  resources:
    requests: { cpu: 10m, memory: 96Mi }
  # Use a label that no InterfacePolicy uses: the agent must still run while a Node's interfaces are released.
  nodeSelector:
    kubernetes.io/os: linux

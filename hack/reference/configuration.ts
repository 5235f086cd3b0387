import { agentSchema } from "../../pkg/config/berth/agent.ts";
import { managerSchema } from "../../pkg/config/berth/manager.ts";
import { page, table } from "./markdown.ts";
import { keyRows, type Meaning } from "./schema-keys.ts";

type Meanings = Readonly<Record<string, Meaning>>;

const SHARED_SECRET = "The [shared secret](../configuration.md#the-shared-secret)";

const webhook = (list: string, whose: string): Meanings => ({
  [`${list}[].caFile`]: [`PEM bundle that signs the ${whose}'s certificate`, "the system's roots"],
  [`${list}[].nodeSelector`]: [`The Nodes that the ${whose} hears of`, "every Node"],
});

const hook = (list: string, meaning: string): Meanings => ({
  [list]: meaning,
  ...webhook(list, "hook"),
  [`${list}[].name`]: "Shown in conditions, events and metrics",
  [`${list}[].url`]: "berth never shows its path or query. Answers are not signed, so use `https://` beyond loopback",
  [`${list}[].secretFile`]: "[Signing secrets](../notifications.md#signatures), one on each line. Read for every call",
  [`${list}[].timeout`]: "For the whole call. For longer work, defer",
  [`${list}[].failurePolicy`]:
    "`Fail` holds the Node while calls fail. `Ignore` takes a failed call for an allowance, even after a deferral",
});

const MANAGER: Meanings = {
  "loadBalancer.defaultBackend": ["Back end of a Service that names none", "`gateway` if configured, else `octavia`"],
  "loadBalancer.resyncInterval": [
    "How often [Octavia's resources](../octavia.md#repair-and-clean-up) are listed again",
    "`1m`",
  ],

  gateway: "Without it there is no gateway back end",
  "gateway.agents": "The gateways",
  "gateway.agents[].url": "Where its `berth-gateway` listens",
  "gateway.agents[].portID":
    "The Neutron port of that gateway's host, whose [address pairs](../services.md#address-pairs) berth edits",
  "gateway.secretFile": SHARED_SECRET,
  "gateway.caFile": ["PEM bundle that signs the agents' certificates", "the system's roots"],
  "gateway.subnetID": [
    "Subnet of the IPv4 addresses. This, `ipv6SubnetID` or `staticAddresses` is required",
    "cloud.conf's `subnet-id`",
  ],
  "gateway.ipv6SubnetID": "Subnet of the IPv6 addresses",
  "gateway.staticAddresses": "The addresses of the [static provider](../services.md#without-a-cloud)",
  "gateway.additionalAddressPairs": "To allow on the gateways' ports besides the Services' addresses",
  "gateway.floatingIPs": [
    "Give each port a floating IP",
    "`true` if their network is known, unless cloud.conf sets `internal-lb`",
  ],
  "gateway.floatingNetworkID": ["External network that floating IPs come from", "cloud.conf's `floating-network-id`"],
  "gateway.sharing": "Which Services may [share an address](../services.md#sharing-addresses)",
  "gateway.backendLayer": "[Where traffic goes](../traffic.md)",
  "gateway.tokenLifetime": "How long a signed request stays valid",
  "gateway.resyncInterval": "How often the cloud's ports and floating IPs are listed again",
  "gateway.releaseTimeout": "How long a removal waits for every agent before the address is released",

  "nodeLifecycle.deleteNodes": "Delete a Node [whose server is gone](../nodes.md#deleted-servers)",
  "nodeLifecycle.confirmAfter": "Time between the two looks that must both miss the server",
  "nodeLifecycle.maxDeletions.count": "Deletions pause past the larger of this number…",
  "nodeLifecycle.maxDeletions.percent": "…and this share of all Nodes…",
  "nodeLifecycle.maxDeletions.window": "…within this time",

  notifications: "[Notifications](../notifications.md) about Nodes and load",
  "notifications.sinks": "The webhooks that get them",
  ...webhook("notifications.sinks", "sink"),
  "notifications.sinks[].name": "Names the sink in logs, metrics and [its ledger](../notifications.md#the-ledger)",
  "notifications.sinks[].url": "Reached directly and not through a proxy. It may hold a token: berth never shows it",
  "notifications.sinks[].secretFile": "[Signing secrets](../notifications.md#signatures), one on each line",
  "notifications.sinks[].timeout": "For one attempt, to the end of the answer",
  "notifications.sinks[].events": "The types to send. Add `cluster.load` for [load reports](../load-reports.md)",
  "notifications.downAfter": "How long a Node must not be Ready to count as down",
  "notifications.loadInterval": "The time between load reports",
  "notifications.ledgerNamespace": "Where the ledgers are kept",

  "nodeSync.enabled":
    "[Sync Nodes from their servers](../node-sync.md). Nova must offer microversion 2.26, or no Node is initialised",
  "nodeSync.interval": "Time between passes",
  "nodeSync.allowedPrefixes":
    'Prefixes that keys may have. `"*.example.org"` stands for the subdomains of `example.org`, not for itself',
  "nodeSync.allowedRoles": "Each `<role>` for which the label `node-role.kubernetes.io/<role>` may be set",
  "nodeSync.allowNoExecute": "Allow taints that evict running pods",

  hooks: "[Hooks](../hooks.md) that can hold a Node",
  ...hook("hooks.beforeInitialize", "Asked in order before a Node takes pods"),
  ...hook("hooks.beforeDelete", "Asked in order before a Node is deleted"),
};

const GATEWAY: Meanings = {
  "listen.address": "Where to listen",
  "listen.port": "Port to listen on",
  secretFile: SHARED_SECRET,
  tls: ["Serve HTTPS", "plain HTTP"],
  "tls.certFile": "The certificate that berth-ccm checks",
  "tls.keyFile": "In PEM, without a passphrase",
  stateDir: "Where the last table is kept across restarts",
  "nftables.command": "Program and arguments, run without a shell, such as `[sudo, nft]`",
  "nftables.table": "The nftables table that the agent owns",
  masquerade:
    "Backends see the gateway's address. With `false` they see the client's, and must route their answers through the gateway",
  "healthChecks.enabled": "Take backends that do not answer out of rotation",
  "healthChecks.interval": "How often a backend is checked",
  "healthChecks.timeout": "How long a check may take",
  "healthChecks.failures": "Failed checks in a row after which a backend leaves",
  failover: "Announce the Services' addresses with keepalived. Without it they must be routed to the host",
  "failover.interface": "Carries the addresses and VRRP",
  "failover.routerID": "The same on all gateways of a group, and used by nothing else on the network",
  "failover.priority": "The highest wins an election; a working master is never displaced",
  "failover.interval": "Between advertisements, in steps of 10ms. A failover takes three to four of them",
  "failover.advertisedAddress": [
    "The one address in advertisements: the same on all gateways",
    "`169.254.112.<routerID>`",
  ],
  "failover.configFile": "It must not outlast a reboot",
  "failover.reloadCommand": "Run when that file has changed",
};

const HEADER = ["Key", "Value", "Default", "Meaning"];

export function configurationPage() {
  const rows = keyRows(managerSchema, MANAGER);
  const under = (name: string) => rows.filter(([key]) => /\w+/.exec(key)[0] === name);
  return page(
    "the schemas in pkg/config/berth",
    "# Configuration keys",
    "[Configuration](../configuration.md) has the syntax and examples. A required key is needed only if its section is there.",
    "## berth.yaml",
    ...Object.keys(managerSchema.shape).flatMap((name) => [`### ${name}`, table(HEADER, under(name))]),
    "## The gateway's file",
    table(HEADER, keyRows(agentSchema, GATEWAY)),
  );
}

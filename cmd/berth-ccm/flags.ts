import type { FlagValues } from "../../pkg/config/flags/command-line.ts";
import { boolean, choice, decimal, duration, integer, list, repeated, text } from "../../pkg/config/flags/kinds.ts";
import { loggingFlags } from "../../pkg/config/flags/logging.ts";
import { version } from "../../pkg/config/flags/version.ts";
import { ignoredFlags } from "./ignored-flags.ts";
import { portFlags } from "./port-flags.ts";

const workers = { min: 1, max: 1000 };

const flags = {
  "cloud-provider": text("name", "The provider to host: openstack, or static for a list of addresses", "openstack"),
  "cloud-config": text("file", "The provider's file: cloud.conf for OpenStack"),
  config: text("file", "berth's own YAML file, or a ch-k8s-lbaas file if the name ends in .toml"),
  kubeconfig: text("file", "Without it: $KUBECONFIG, in-cluster credentials, then ~/.kube/config"),
  master: text("url", "Overrides the API server's address"),
  "use-service-account-credentials": boolean("Each controller writes as its own ServiceAccount", false),
  "kube-api-qps": decimal("The most requests a second to the Kubernetes API (default: no limit)"),
  "kube-api-burst": integer("How many requests may go at once before that limit holds (default: 30)", undefined, {
    min: 0,
    max: 1_000_000,
  }),
  "user-agent": repeated("text", "Goes before berth's own name in the User-Agent of requests to OpenStack"),
  "cluster-name": text("name", "Names the cluster in the log and to the provider", "kubernetes"),
  "cluster-id": text("id", "Marks cloud resources as this cluster's (default: the UID of Service default/kubernetes)"),
  controllers: list("names", "Which to run: name turns one on, -name off, and * all others on (default: *)"),

  "leader-elect": boolean("Run controllers only while holding the Lease", true),
  // The other two are what older releases took: each holds the Lease as well.
  "leader-elect-resource-lock": {
    ...choice("", ["leases", "endpointsleases", "configmapsleases"]),
    hidden: true as const,
  },
  "leader-elect-resource-name": text(
    "name",
    "The Lease's name (default: cloud-controller-manager, or berth-lbaas with a ch-k8s-lbaas file)",
  ),
  "leader-elect-resource-namespace": text("name", "The Lease's namespace", "kube-system"),
  "leader-elect-lease-duration": duration("How long a standby waits for a silent leader", 15),
  "leader-elect-renew-deadline": duration("How long the leader may fail to renew before it exits", 10),
  "leader-elect-retry-period": duration("The time between tries to take or renew the Lease", 2),
  "enable-leader-migration": boolean(
    "Run the controllers that kube-controller-manager also has under a Lease shared with it",
    false,
  ),
  "leader-migration-config": text("file", "A LeaderMigrationConfiguration that names that Lease and those controllers"),

  ...portFlags,

  "node-monitor-period": duration("How often the servers of Nodes that are not Ready are checked", 5),
  "node-status-update-frequency": duration("How often Nodes' addresses are refreshed", 300),
  "concurrent-service-syncs": integer("How many Services are worked on at once", undefined, workers),
  "concurrent-node-syncs": integer("How many Nodes are worked on at once", undefined, workers),
  "concurrent-node-status-updates": integer(
    "How many Nodes' addresses are refreshed at once; 0 follows --concurrent-node-syncs",
    0,
    { ...workers, min: 0 },
  ),

  "configure-cloud-routes": boolean("Route each Node's pod CIDRs to it, if the provider can", true),
  "cluster-cidr": text("cidrs", "The pod network, within which routes are berth's: one CIDR, or one of each family"),
  "route-reconciliation-period": duration("How often the cloud's routes are checked", 10),

  ...loggingFlags,
  ...ignoredFlags,
};

export type Flags = FlagValues<typeof flags>;

export const program = {
  name: "berth-ccm",
  summary: "A cloud controller manager for Kubernetes on OpenStack.",
  version,
  flags,
};

/** What berth-ccm's account must be allowed, feature by feature. `berthctl doctor` and the chart's tests read it. */

/** One verb on one resource, as an access review spells it. Without a namespace it holds for the whole cluster. */
export interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly subresource?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** The names that flags and berth.yaml choose. */
export interface Places {
  readonly leaseNamespace: string;
  readonly leaseNames: readonly string[];
  readonly ledgerNamespace: string;
}

interface Need {
  readonly rights: (places: Places) => readonly Right[];
  /** What does not work without them. */
  readonly cost: string;
  /** berth does its main work without them. */
  readonly optional?: true;
}

/** Each resource is written as `resource.group/subresource`. */
function may(verbs: string, resources: string, only: Pick<Right, "namespace" | "name"> = {}): Right[] {
  return resources.split(" ").flatMap((written) => {
    const [kind = "", subresource] = written.split("/");
    const [resource = "", ...group] = kind.split(".");
    return verbs.split(" ").map((verb) => ({ verb, group: group.join("."), resource, subresource, ...only }));
  });
}

const OWN = "get list watch create patch delete";
const watchNodes = may("list watch", "nodes");

export const NEEDS = {
  clusterID: { rights: () => may("list", "services"), cost: "berth cannot read the cluster's ID, and does not start" },
  events: { rights: () => may("create patch", "events"), cost: "no Events are recorded", optional: true },
  election: {
    rights: ({ leaseNamespace: namespace, leaseNames }) => [
      ...may("create", "leases.coordination.k8s.io", { namespace }),
      ...leaseNames.flatMap((name) => may("get update", "leases.coordination.k8s.io", { namespace, name })),
    ],
    cost: "no leader is elected",
  },
  /** For the controllers cloud-node, cloud-node-lifecycle and node-sync. */
  nodes: {
    rights: () => [...watchNodes, ...may("patch", "nodes nodes/status")],
    cost: "Nodes are not initialised or kept current",
  },
  nodeDeletion: { rights: () => may("delete", "nodes"), cost: "Nodes whose server is gone stay" },
  routes: { rights: () => [...watchNodes, ...may("patch", "nodes/status")], cost: "Nodes' networks never get ready" },
  services: {
    rights: () => [...watchNodes, ...may("list watch", "services"), ...may("patch", "services/status")],
    cost: "no Service is served",
  },
  endpointSlices: {
    rights: () => may("list watch", "endpointslices.discovery.k8s.io"),
    cost: "berth falls back to Endpoints, if it may list those",
    optional: true,
  },
  /** For `gateway.backendLayer: Pod`. */
  podBackends: {
    rights: () => may("list watch", "pods networkpolicies.networking.k8s.io"),
    cost: "the gateways serve no Service",
  },
  notifications: {
    rights: ({ ledgerNamespace: namespace }) => [
      ...watchNodes,
      ...may("get create update", "configmaps", { namespace }),
    ],
    cost: "notifications about Nodes are not sent",
  },
  loadReports: {
    rights: () => [...watchNodes, ...may("list", "pods nodes.metrics.k8s.io")],
    cost: "load reports have gaps",
    optional: true,
  },
  interfaces: {
    rights: () => [
      ...may("get list watch", "nodes"),
      ...may("get list watch patch", "interfacepolicies.berth-ccm.dev"),
      ...may(OWN, "nodeinterfacesets.berth-ccm.dev"),
      ...may("patch", "interfacepolicies.berth-ccm.dev/status nodeinterfacesets.berth-ccm.dev/status"),
    ],
    cost: "Nodes get no secondary interfaces",
  },
  podIPs: {
    rights: () => [
      ...watchNodes,
      ...may("list watch", "nodeinterfacesets.berth-ccm.dev"),
      ...may(OWN, "nodenetworkconfigs.berth-ccm.dev"),
      ...may("patch", "nodenetworkconfigs.berth-ccm.dev/status"),
    ],
    cost: "pods get no addresses from pools",
  },
  securePort: {
    rights: () => [
      ...may("create", "tokenreviews.authentication.k8s.io subjectaccessreviews.authorization.k8s.io"),
      ...may("get", "configmaps", { namespace: "kube-system", name: "extension-apiserver-authentication" }),
    ],
    cost: "the secure port cannot tell who asks for /metrics",
    optional: true,
  },
  controllerAccounts: {
    rights: () => may("create", "serviceaccounts serviceaccounts/token", { namespace: "kube-system" }),
    cost: "--use-service-account-credentials has no effect",
    optional: true,
  },
} as const satisfies Readonly<Record<string, Need>>;

export type Feature = keyof typeof NEEDS;

import { z } from "zod";

const { array, boolean, strictObject: only, string } = z;

const LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
const NAME = `${LABEL}(\\.${LABEL})*`;

const matching = (pattern: string) => string().regex(new RegExp(`^(${pattern})$`));
const optional = (pattern: string) => matching(`|${pattern}`);
const feature = only({ enabled: boolean() });
const texts = z.record(string(), string());
const quantities = z.record(string(), z.union([string(), z.number()])).optional();
const resources = only({ requests: quantities, limits: quantities });
const flags = array(string().regex(/^--[a-z]/));
/** berth-ccm itself checks what is inside, and says more about a mistake than a schema can. */
const section = z.looseObject({}).optional();

const values = only({
  clusterID: optional("[A-Za-z0-9_.-]{1,64}"),
  clusterName: string().min(1),
  clusterCIDRs: array(matching("[0-9a-fA-F.:]+/[0-9]{1,3}")).max(2),
  provider: z.enum(["openstack", "static"]),
  existingSecret: matching(NAME),
  cloudConfigKey: matching("[A-Za-z0-9_.-]+"),
  config: only({
    gateway: section,
    hooks: section,
    loadBalancer: section,
    nodeLifecycle: section,
    nodeSync: section,
    notifications: z.looseObject({ sinks: array(z.looseObject({ events: array(string()).optional() })) }).optional(),
  }),
  controllers: only({ node: boolean(), lifecycle: boolean(), service: boolean(), route: boolean() }),
  interfaces: feature,
  podIPs: feature,
  crds: only({ install: boolean() }),
  ledgers: only({ createNamespace: boolean() }),
  image: only({
    repository: matching("[A-Za-z0-9_.:/-]+"),
    tag: optional("[A-Za-z0-9_][A-Za-z0-9_.-]*"),
    digest: optional("sha256:[0-9a-f]{64}"),
    pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
    pullSecrets: array(matching(NAME)),
  }),
  replicas: z.int().min(0).max(100),
  fitReplicasToNodes: boolean(),
  disruptionBudget: feature,
  leaderElection: only({ leaseName: matching(NAME), migration: boolean() }),
  extraArgs: flags,
  extraEnv: array(only({ name: string(), value: string().optional(), valueFrom: section })),
  resources,
  nodeSelector: texts,
  extraTolerations: array(z.looseObject({})),
  podLabels: texts,
  podAnnotations: texts,
  securePort: only({
    port: z.int().min(1024).max(65_535),
    exposed: boolean(),
    ipv6: boolean(),
    tlsSecret: optional(NAME),
    serverName: optional(NAME),
  }),
  monitoring: only({
    labels: texts,
    interval: matching("[1-9][0-9]*[sm]"),
    serviceMonitor: feature,
    podMonitor: feature,
    rules: only({ enabled: boolean(), runbookURL: string().min(1), disabled: array(string()) }),
    dashboard: only({ enabled: boolean(), labels: texts }),
  }),
  nodeAgent: only({
    enabled: boolean(),
    image: optional("[A-Za-z0-9_.:/@-]+"),
    kubeletDir: matching("(/[A-Za-z0-9_.-]+)+"),
    extraArgs: flags,
    resources,
    nodeSelector: texts,
  }),
  // Helm adds it when this chart is another's dependency.
  global: section,
});

export const valuesSchema = () => `${JSON.stringify(z.toJSONSchema(values, { target: "draft-7" }), null, 2)}\n`;

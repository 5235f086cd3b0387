import type { Cloud } from "../cloud/openstack.ts";
import type { Config } from "../config.ts";
import type { Document } from "../document/document.ts";
import { agentURL, backendLayer, distinctAgents } from "../document/fields.ts";
import { check, field, list, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import { addressOrCIDR, addressRange, boolean, choice, duration, integer, text } from "../kinds.ts";
import { readCertificates } from "../pem.ts";
import { checkHooks, hooks } from "./hooks.ts";
import { nodeSync } from "./node-sync.ts";
import { notifications } from "./notifications.ts";
import { checkSecretFile } from "./secret-file.ts";
import { checkWebhooks } from "./webhook.ts";

export const gatewayDefaults = { resyncIntervalMs: 300_000, releaseTimeoutMs: 30_000 };

const gateway = section({
  agents: list(
    section({ url: agentURL, portID: field(text).optional() }),
    '[{ url: "https://gw-1.example.test:15203" }]',
  )
    .min(1, "is empty; list each gateway's url")
    .superRefine(distinctAgents),
  secretFile: field({ ...text, expected: "the path of the file with the agents' key" }),
  caFile: field(text).optional(),
  subnetID: field(text).optional(),
  ipv6SubnetID: field(text).optional(),
  staticAddresses: list(field(addressRange), '["192.0.2.10-192.0.2.20"]')
    .min(1, "is empty; list an address")
    .optional(),
  additionalAddressPairs: list(field(addressOrCIDR), '["0.0.0.0/0"]').default([]),
  floatingIPs: field(boolean).optional(),
  floatingNetworkID: field(text).optional(),
  sharing: field(choice("namespace", "cluster", "none")).default("namespace"),
  backendLayer,
  tokenLifetime: field(duration("1s", "2m")).default(60_000),
  resyncInterval: field(duration("100ms")).default(gatewayDefaults.resyncIntervalMs),
  releaseTimeout: field(duration("0s")).default(gatewayDefaults.releaseTimeoutMs),
});

const nodeLifecycle = section({
  deleteNodes: field(boolean).default(true),
  confirmAfter: field(duration("100ms")).default(30_000),
  maxDeletions: section({
    count: field(integer(0)).default(3),
    percent: field(integer(0, 100)).default(10),
    window: field(duration("1s")).default(600_000),
  }).prefault({}),
})
  .transform(({ deleteNodes, confirmAfter, maxDeletions: { window, ...cap } }) => ({
    deleteNodes,
    confirmAfterMs: confirmAfter,
    maxDeletions: { ...cap, windowMs: window },
  }))
  .prefault({});

export const defaultNodeLifecycle = nodeLifecycle.parse({});

export const managerSchema = section({
  loadBalancer: section({
    defaultBackend: field(choice("gateway", "octavia")).optional(),
    resyncInterval: field(duration("100ms")).optional(),
  }).prefault({}),
  gateway: gateway.optional(),
  nodeLifecycle,
  notifications: notifications.optional(),
  nodeSync,
  hooks: hooks.optional(),
});

/** Reads berth.yaml. `cloud` is undefined when no cloud.conf was named. */
export async function readManagerYAML(
  document: Document,
  cloud: Cloud | undefined,
  findings: Findings,
): Promise<Omit<Config, "openstack"> | undefined> {
  const file = check(document, managerSchema, "strict", findings);
  const hasGateway = document.at(["gateway"]) !== undefined;
  const placement = hasGateway ? await checkGateway(document, cloud, findings) : undefined;
  await checkWebhooks(document, ["notifications", "sinks"], findings);
  await checkHooks(document, findings);
  if (file === undefined) return undefined;

  const { defaultBackend = file.gateway ? "gateway" : "octavia" } = file.loadBalancer;
  const loadBalancer = { defaultBackend, resyncIntervalMs: file.loadBalancer.resyncInterval };
  const common = {
    origin: "berth",
    loadBalancer,
    nodeLifecycle: file.nodeLifecycle,
    notifications: file.notifications,
    nodeSync: file.nodeSync,
    hooks: file.hooks,
  } as const;
  if (file.gateway === undefined) {
    if (defaultBackend === "octavia") return common;
    return findings.problem(
      document.place(["loadBalancer", "defaultBackend"]),
      "no gateway is configured; add a gateway section",
    );
  }
  // A cluster that keeps every Service internal must not go public by default.
  const internal = cloud?.conf?.loadBalancer["internal-lb"];
  const { secretFile, tokenLifetime, resyncInterval, releaseTimeout, floatingIPs, ...rest } = file.gateway;
  return {
    ...common,
    gateway: {
      ...rest,
      ...placement,
      floatingIPs: floatingIPs ?? (placement?.floatingNetworkID !== undefined && !internal),
      secret: { kind: "file", path: secretFile },
      tokenLifetimeMs: tokenLifetime,
      resyncIntervalMs: resyncInterval,
      releaseTimeoutMs: releaseTimeout,
    },
  };
}

/** What depends on other files. It reads the document itself, so that a mistake elsewhere in it hides none of these. */
async function checkGateway(document: Document, cloud: Cloud | undefined, findings: Findings) {
  const written = (key: string) => document.text(["gateway", key])?.trim() || undefined;
  const place = (key: string) => document.place(["gateway", key]);
  await checkSecretFile(document, ["gateway", "secretFile"], findings);
  const caFile = written("caFile");
  if (caFile !== undefined) await readCertificates({ place: place("caFile"), path: caFile }, findings);

  if (document.at(["gateway", "staticAddresses"]) !== undefined) {
    for (const key of ["subnetID", "ipv6SubnetID", "floatingNetworkID"].filter(written))
      findings.problem(place(key), "has no meaning beside staticAddresses; remove one of the two");
    if (boolean.read(written("floatingIPs") ?? ""))
      findings.problem(place("floatingIPs"), "static addresses have none; remove it");
    return undefined;
  }
  const inherited = cloud?.conf?.loadBalancer;
  const subnetID = written("subnetID") ?? inherited?.["subnet-id"];
  const floatingNetworkID = written("floatingNetworkID") ?? inherited?.["floating-network-id"];
  // A cloud.conf that could not be read may well hold both.
  if (cloud === undefined || inherited !== undefined) {
    if (subnetID === undefined && written("ipv6SubnetID") === undefined)
      findings.problem(place("subnetID"), "is missing; set it, or subnet-id in cloud.conf's [LoadBalancer]");
    if (floatingNetworkID === undefined && boolean.read(written("floatingIPs") ?? ""))
      findings.problem(
        place("floatingIPs"),
        "needs a network; set floatingNetworkID, or floating-network-id in cloud.conf's [LoadBalancer]",
      );
  }
  return { subnetID, floatingNetworkID };
}

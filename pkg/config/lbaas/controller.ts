import type { Credentials } from "../../openstack/credentials.ts";
import { defaultNodeLifecycle, gatewayDefaults } from "../berth/manager.ts";
import { defaultNodeSync } from "../berth/node-sync.ts";
import { Login } from "../cloud/login-settings.ts";
import { readCredentials } from "../cloud/login.ts";
import type { Config } from "../config.ts";
import type { Document } from "../document/document.ts";
import { agentURL, backendLayer, distinctAgents } from "../document/fields.ts";
import { check, field, list, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import { addressOrCIDR, boolean, choice, integer, ipv4Address, text, verbatim } from "../kinds.ts";
import { sharedSecret } from "./shared-secret.ts";

const loginKeys = [
  "auth-url",
  "region",
  "ca-file",
  "user-id",
  "username",
  "password",
  "project-id",
  "project-name",
  ...["", "user-", "project-"].flatMap((owner) => [`${owner}domain-id`, `${owner}domain-name`]),
  ...["id", "name", "secret"].map((part) => `application-credential-${part}`),
];

/** Deployed files hold these, and ch-k8s-lbaas never used them. */
const unusedLoginKeys = ["trust-id", "auth-type"];

const portManager = choice("openstack", "static");
const optionalText = field(text).optional();

const schema = section({
  "bind-address": optionalText,
  "bind-port": field(integer(0, 65_535)).default(15_203),
  "port-manager": field(portManager).default("openstack"),
  "backend-layer": backendLayer,
  static: section({ "ipv4-addresses": list(field(ipv4Address), '["192.0.2.10"]').default([]) }).prefault({}),
  openstack: section({
    auth: section({
      ...Object.fromEntries([...loginKeys, ...unusedLoginKeys].map((key) => [key, field(verbatim).optional()])),
      "tls-insecure": field(boolean).optional(),
    }).optional(),
    network: section({
      "subnet-id": optionalText,
      "use-floating-ips": field(boolean).default(false),
      "floating-ip-network-id": optionalText,
    }).prefault({}),
  }).prefault({}),
  agents: section({
    "shared-secret": sharedSecret(12),
    "token-lifetime": field(integer(0, 120)).default(0),
    "additional-address-pairs": list(field(addressOrCIDR), '["192.0.2.1", "0.0.0.0/0"]').default([]),
    agent: list(
      section({ url: agentURL, "port-id": optionalText }).transform((agent) => ({
        url: agent.url,
        portID: agent["port-id"],
      })),
      '[{ url = "http://192.0.2.2:15203" }]',
    )
      .superRefine(distinctAgents)
      .default([]),
  }),
});

function isStatic(document: Document): boolean {
  return portManager.read(document.text(["port-manager"]) ?? "") === "static";
}

/** Reads a ch-k8s-lbaas controller's file, all but its login. */
export function readLbaasController(document: Document, findings: Findings): Omit<Config, "openstack"> | undefined {
  const file = check(document, schema, "lenient", findings);
  checkAddressSource(document, findings);
  if (file === undefined) return undefined;
  const {
    agents,
    openstack: { network },
  } = file;
  if (agents.agent.length === 0)
    findings.warn(
      document.place(["agents", "agent"]),
      "none is listed, so no traffic is forwarded; add an [[agents.agent]] for each gateway",
    );
  const addresses = isStatic(document)
    ? { floatingIPs: false, staticAddresses: [...new Set(file.static["ipv4-addresses"])] }
    : {
        subnetID: network["subnet-id"],
        floatingIPs: network["use-floating-ips"],
        floatingNetworkID: network["floating-ip-network-id"],
      };
  // Go's listener wants an IPv6 address in brackets.
  const bound = { address: file["bind-address"]?.replace(/^\[(.*)\]$/, "$1"), port: file["bind-port"] };
  return {
    origin: "lbaas",
    plainPort: bound.port === 0 ? undefined : bound,
    loadBalancer: { defaultBackend: "gateway" },
    nodeLifecycle: defaultNodeLifecycle,
    nodeSync: defaultNodeSync,
    gateway: {
      ...gatewayDefaults,
      ...addresses,
      backendLayer: file["backend-layer"],
      sharing: "cluster",
      secret: agents["shared-secret"],
      tokenLifetimeMs: (agents["token-lifetime"] || 15) * 1000,
      agents: agents.agent,
      lbaasAgents: true,
      additionalAddressPairs: agents["additional-address-pairs"],
    },
  };
}

function checkAddressSource(document: Document, findings: Findings): void {
  const need = (path: readonly string[], fix: string) => {
    if (!document.text(path)?.trim()) findings.problem(document.place(path), `is missing; ${fix}`);
  };
  if (isStatic(document)) {
    const path = ["static", "ipv4-addresses"];
    if (document.at([...path, 0]) === undefined)
      findings.problem(document.place(path), "lists no address; the static port manager needs at least one");
    return;
  }
  const network = ["openstack", "network"];
  need([...network, "subnet-id"], "set it to the subnet for the load balancers' ports");
  if (boolean.read(document.text([...network, "use-floating-ips"]) ?? ""))
    need([...network, "floating-ip-network-id"], "set it, or set use-floating-ips = false");
}

export function hasLbaasLogin(document: Document): boolean {
  return !isStatic(document) && document.text(["openstack", "auth", "auth-url"]) !== undefined;
}

/** Undefined also when the file needs no cloud. */
export async function readLbaasLogin(document: Document, findings: Findings): Promise<Credentials | undefined> {
  if (isStatic(document)) return undefined;
  const spell = (key: string) => key.replace("tenant", "project");
  const path = (key: string) => ["openstack", "auth", spell(key)];
  const login = new Login({
    spell,
    place: (key) => document.place(path(key)),
    get(key) {
      const written = document.text(path(key));
      if (key === "tls-insecure") return String(boolean.read(written ?? "") ?? false);
      return loginKeys.includes(spell(key)) ? written : undefined;
    },
  });
  return readCredentials(login, findings);
}

import ipaddr from "ipaddr.js";
import type { BerthAgentConfig, Failover, HealthChecks } from "../agent.ts";
import type { Document } from "../document/document.ts";
import { command, port } from "../document/fields.ts";
import { check, field, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import {
  boolean,
  duration,
  integer,
  interfaceName,
  ipv4Address,
  type Kind,
  listenAddress,
  nftablesName,
  text,
} from "../kinds.ts";
import { readKeyPair } from "../pem.ts";
import { checkSecretFile } from "./secret-file.ts";

const pathOf = (what: string) => field({ ...text, expected: `the path of ${what}` });

/** Clouds keep their metadata services in 169.254.169.0/24 and 169.254.170.0/24, which a gateway must never shadow. */
const advertisable: Kind<string> = {
  expected: "an unused IPv4 unicast address outside 169.254.169.0/24 and 169.254.170.0/24",
  read(value) {
    const address = ipv4Address.read(value);
    if (address === undefined || /^169\.254\.1(69|70)\./.test(address)) return undefined;
    return /^(unspecified|loopback|multicast|broadcast)$/.test(ipaddr.parse(address).range()) ? undefined : address;
  },
};

const failover = section({
  interface: field(interfaceName),
  routerID: field(integer(1, 255)),
  // 255 would claim the addresses at once, whoever holds them.
  priority: field(integer(1, 254)).default(100),
  interval: field(duration("10ms", "40s"))
    .refine((ms) => ms % 10 === 0, "expected a multiple of 10ms")
    .default(100),
  advertisedAddress: field(advertisable).optional(),
  configFile: pathOf("the file to write for keepalived").default("/run/berth-gateway/keepalived.conf"),
  reloadCommand: command.prefault(["systemctl", "try-reload-or-restart", "keepalived"]),
}).transform(
  ({ interval, advertisedAddress, ...rest }): Failover => ({
    ...rest,
    intervalMs: interval,
    // 112 is VRRP's protocol number.
    advertisedAddress: advertisedAddress ?? `169.254.112.${rest.routerID}`,
  }),
);

const healthChecks = section({
  enabled: field(boolean).default(true),
  interval: field(duration("100ms", "1h")).default(1000),
  timeout: field(duration("10ms", "1m")).default(500),
  failures: field(integer(1, 100)).default(2),
}).transform(({ interval, timeout, ...rest }): HealthChecks => ({ ...rest, intervalMs: interval, timeoutMs: timeout }));

export const agentSchema = section({
  listen: section({ address: field(listenAddress).default("0.0.0.0"), port: port.default(15_203) }).prefault({}),
  secretFile: pathOf("the file with the key shared with berth-ccm"),
  tls: section({ certFile: pathOf("a PEM certificate"), keyFile: pathOf("the certificate's key") }).optional(),
  stateDir: pathOf("a directory").default("/var/lib/berth-gateway"),
  nftables: section({ command: command.prefault(["nft"]), table: field(nftablesName).default("berth") }).prefault({}),
  masquerade: field(boolean).default(true),
  healthChecks: healthChecks.prefault({}),
  failover: failover.optional(),
});

/** Reads berth-gateway's own YAML file. */
export async function readAgentYAML(document: Document, findings: Findings): Promise<BerthAgentConfig | undefined> {
  const file = check(document, agentSchema, "strict", findings);
  await checkSecretFile(document, ["secretFile"], findings);
  const [cert, key] = ["certFile", "keyFile"].map((name) => {
    const path = document.text(["tls", name])?.trim();
    return path ? { place: document.place(["tls", name]), path } : undefined;
  });
  if (cert && key) await readKeyPair(cert, key, findings);
  if (file === undefined) return undefined;
  const { secretFile, ...rest } = file;
  return { origin: "berth", secret: { kind: "file", path: secretFile }, ...rest };
}

import { z } from "zod";
import type { LbaasAgentConfig, ManagedService } from "../agent.ts";
import type { Document } from "../document/document.ts";
import { command, optionalCommand, port } from "../document/fields.ts";
import { check, field, section } from "../document/schema.ts";
import type { Findings } from "../findings.ts";
import { boolean, choice, integer, interfaceName, listenAddress, matching, nftablesName, text } from "../kinds.ts";
import { sharedSecret } from "./shared-secret.ts";

function service(unit: string, startVerb: string) {
  const systemctl = (verb: string) => ["sudo", "systemctl", verb, unit];
  return section({
    "config-file": field({ ...text, expected: `the path of the file to write for ${unit}` }),
    "reload-command": command.prefault(systemctl("reload")),
    "status-command": optionalCommand.prefault(systemctl("is-active")),
    "start-command": optionalCommand.prefault(systemctl(startVerb)),
    "check-delay": field(integer(0, 3600)).default(0),
  }).transform(
    (keys): ManagedService => ({
      configFile: keys["config-file"],
      reloadCommand: keys["reload-command"],
      statusCommand: keys["status-command"],
      startCommand: keys["start-command"],
      checkDelayMs: keys["check-delay"] * 1000,
    }),
  );
}

const keepalived = section({
  enabled: field(boolean).optional(),
  interface: field(interfaceName),
  "virtual-router-id-base": field(integer(1, 255)),
  priority: field(integer(0, 255)).default(0),
  "vrrp-password": field({ ...matching(/^\P{Cc}+$/u, "text on one line"), secret: true }).default("useless"),
  service: service("keepalived", "start"),
}).transform((keys) => ({
  interface: keys.interface,
  virtualRouterID: keys["virtual-router-id-base"],
  priority: keys.priority,
  password: keys["vrrp-password"],
  service: keys.service,
}));

const name = field(nftablesName);
const mark = field(integer(0, 2 ** 32 - 1)).default(1);

const schema = section({
  "shared-secret": sharedSecret(1),
  "bind-address": field(listenAddress),
  "bind-port": port,
  keepalived,
  nftables: section({
    "filter-table-name": name.default("filter"),
    "filter-table-type": field(choice("inet", "ip", "ip6")).default("inet"),
    "filter-forward-chain": name.default("forward"),
    "nat-table-name": name.default("nat"),
    "nat-prerouting-chain": name.default("prerouting"),
    "nat-postrouting-chain": name.default("postrouting"),
    "policy-prefix": name.default(""),
    "partial-reload": field(boolean).default(false),
    "nft-command": command.prefault(["sudo", "nft"]),
    "enable-snat": field(boolean).default(true),
    "fwmark-bits": mark,
    "fwmark-mask": mark,
    service: service("nftables", "restart"),
  }),
});

const withoutKeepalived = schema.extend({ keepalived: z.unknown().transform(() => undefined) });

/** Reads a ch-k8s-lbaas agent's file. */
export function readLbaasAgent(document: Document, findings: Findings): LbaasAgentConfig | undefined {
  const flag = (...path: string[]) => boolean.read(document.text(path) ?? "");
  const file = check(
    document,
    flag("keepalived", "enabled") === false ? withoutKeepalived : schema,
    "lenient",
    findings,
  );
  const prefix = ["nftables", "policy-prefix"];
  if (flag("nftables", "partial-reload") && document.text(prefix) === undefined)
    findings.problem(document.place(prefix), "is missing; set it, or set partial-reload = false");
  if (file === undefined) return undefined;

  const { nftables } = file;
  // The one key for which empty does not mean unset. And only IPv4 is forwarded, which an ip6 table never sees.
  const filtered = document.at(["nftables", "filter-table-name"]) !== "" && nftables["filter-table-type"] !== "ip6";
  const filter = {
    table: nftables["filter-table-name"],
    family: nftables["filter-table-type"],
    forwardChain: nftables["filter-forward-chain"],
  };
  return {
    origin: "lbaas",
    listen: { address: file["bind-address"], port: file["bind-port"] },
    secret: file["shared-secret"],
    keepalived: file.keepalived,
    nftables: {
      filter: filtered ? filter : undefined,
      nat: {
        table: nftables["nat-table-name"],
        preroutingChain: nftables["nat-prerouting-chain"],
        postroutingChain: nftables["nat-postrouting-chain"],
      },
      policyPrefix: nftables["policy-prefix"],
      partialReload: nftables["partial-reload"],
      command: nftables["nft-command"],
      snat: nftables["enable-snat"],
      fwmark: { bits: nftables["fwmark-bits"], mask: nftables["fwmark-mask"] },
      service: nftables.service,
    },
  };
}

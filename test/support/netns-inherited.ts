import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { newKey } from "./agent.ts";
import { claims, post, sign } from "./lbaas-requests.ts";
import type { Netns } from "./netns.ts";
import { LAN_LINK, type startKeepalived } from "./netns-failover.ts";
import { GATEWAY_PORT, runGatewayIn } from "./netns-gateway.ts";
import { tempDir, tempFile } from "./process.ts";

/** The chains that a ch-k8s-lbaas gateway's host declares. It forwards nothing of its own accord. */
export const HOST_RULES = `table inet filter {
  chain forward { type filter hook forward priority 0; policy drop; }
}
table ip nat {
  chain prerouting { type nat hook prerouting priority -100; }
  chain postrouting { type nat hook postrouting priority 100; }
}`;

interface Options {
  /** In base64, as the TOML files have it. */
  readonly secret?: string;
  /** Absent: `keepalived.enabled = false`. */
  readonly keepalived?: Awaited<ReturnType<typeof startKeepalived>>;
  readonly priority?: number;
  /** More keys of `[nftables]`. With `partial-reload`, the agent may run nft itself. */
  readonly nftables?: Record<string, unknown>;
  readonly hostRules?: string;
}

const quoted = (words: readonly string[]) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");

/** A folder to be the whole PATH, whose `sudo` acts on this namespace's services and allows only the deployed rules. */
function sudoFolder(hostFile: string, { keepalived, nftables }: Options) {
  const folder = tempDir();
  const script = `#!/bin/sh
PATH=${quoted([process.env.PATH ?? ""])}
echo "$*" >> ${folder}/calls
case "$*" in
  "systemctl reload nftables" | "systemctl restart nftables") exec nft -f ${hostFile} ;;
  "systemctl is-active nftables") exit 0 ;;
  "systemctl reload keepalived") exec ${quoted(keepalived?.reloadCommand ?? ["false"])} ;;
  "systemctl is-active keepalived") exec ${quoted(keepalived?.statusCommand ?? ["false"])} ;;
  ${nftables?.["partial-reload"] ? '"nft "*) exec "$@" ;;' : ""}
esac
echo "not allowed: $*" >&2
exit 1
`;
  writeFileSync(join(folder, "sudo"), script, { mode: 0o700 });
  writeFileSync(join(folder, "calls"), "");
  symlinkSync(execFileSync("sh", ["-c", "command -v ip"], { encoding: "utf8" }).trim(), join(folder, "ip"));
  return folder;
}

export type InheritedGateway = Awaited<ReturnType<typeof startInheritedGatewayIn>>;

/** The built berth-gateway on a ch-k8s-lbaas agent's TOML, in a namespace set up as that agent's host. */
export async function startInheritedGatewayIn(netns: Netns, options: Options = {}) {
  const { secret = newKey(), keepalived, priority = 100, nftables = {}, hostRules = HOST_RULES } = options;
  const rulesFile = join(tempDir(), "lbaas.conf");
  const hostFile = tempFile("nftables.conf", `flush ruleset\n${hostRules}\ninclude "${rulesFile}*"\n`);
  await netns.run("nft", "-f", hostFile);
  const direct = { "reload-command": ["sudo", "nft", "-f", rulesFile], "status-command": [], "start-command": [] };
  const toml = stringify({
    "shared-secret": secret,
    "bind-address": "127.0.0.1",
    "bind-port": GATEWAY_PORT,
    keepalived: keepalived
      ? {
          interface: LAN_LINK,
          "virtual-router-id-base": 10,
          priority,
          service: { "config-file": keepalived.configFile },
        }
      : { enabled: false },
    nftables: { ...nftables, service: { "config-file": rulesFile, ...(nftables["partial-reload"] ? direct : {}) } },
  });
  const folder = sudoFolder(hostFile, options);
  const gateway = await runGatewayIn(netns, tempFile("config.toml", toml), { PATH: folder });
  return Object.assign(gateway, {
    secret,
    rulesFile,
    /** Sends a `load-balancer-config`, and resolves to the answer, as in "200 success". */
    push: (config: object) => post(gateway.url, sign(claims(config), secret)),
    /** What it has asked of sudo, oldest first. */
    commands: () => readFileSync(join(folder, "calls"), "utf8").split("\n").slice(0, -1),
    /** Leaves the rules that the host would have after a boot. */
    reboot: () => netns.nft(nftables["partial-reload"] ? `flush ruleset\n${hostRules}\n` : `include "${hostFile}"\n`),
  });
}

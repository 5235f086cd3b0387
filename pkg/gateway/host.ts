import { readFile } from "node:fs/promises";

const SETTINGS = [
  ["IPv4", "net.ipv4.ip_forward"],
  ["IPv6", "net.ipv6.conf.all.forwarding"],
] as const;

/** Without forwarding the rules load and carry nothing. The settings are the host's, so berth leaves them alone. */
export async function forwardingWarnings(): Promise<string[]> {
  const warnings: string[] = [];
  for (const [family, setting] of SETTINGS) {
    const value = await readFile(`/proc/sys/${setting.replaceAll(".", "/")}`, "utf8").catch(() => undefined);
    if (value?.trim() === "0") warnings.push(`This host forwards no ${family}; to serve ${family}, set ${setting}=1`);
  }
  return warnings;
}

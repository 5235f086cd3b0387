import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import { defer, ifWeDie } from "./cleanup.ts";
import { until } from "./process.ts";

async function run(command: string, args: string[], input = "") {
  const running = promisify(execFile)(command, args, { maxBuffer: 2 ** 28 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

export type Netns = Awaited<ReturnType<typeof createNetns>>;

/** A network namespace with a name of its own, removed at clean-up. It has no link to the host's network. */
export async function createNetns(role: string, { forwarding = false } = {}) {
  const name = `berth-${role}-${randomBytes(4).toString("hex")}`;
  await run("ip", ["netns", "add", name]);
  const dismiss = ifWeDie(["ip", "netns", "delete", name]);
  defer(() => run("ip", ["netns", "delete", name]).finally(dismiss));

  const inside = (...command: string[]) => run("ip", ["netns", "exec", name, ...command]);
  const ip = (...args: string[]) => run("ip", ["-n", name, ...args]);
  const set = (setting: string, value: number) => inside("sh", "-c", `echo ${value} > /proc/sys/net/${setting}`);
  await ip("link", "set", "lo", "up");
  // Duplicate address detection would keep IPv6 from working for the first seconds.
  await set("ipv6/conf/default/accept_dad", 0);
  if (forwarding) await Promise.all([set("ipv4/ip_forward", 1), set("ipv6/conf/all/forwarding", 1)]);
  return {
    name,
    /** Runs a command inside, and resolves to its output. */
    run: inside,
    ip,
    nft: (script: string) => run("ip", ["netns", "exec", name, "nft", "-f", "-"], script),
    /** The destination is a CIDR or "default". */
    route: (destination: string, via: string) =>
      ip(via.includes(":") ? "-6" : "-4", "route", "replace", destination, "via", via),
  };
}

/**
 * Joins two namespaces with a veth pair and gives each end its addresses, as CIDRs. Resolves to both ends' name,
 * unless the other end is given one.
 */
export async function connect(
  one: Netns,
  oneAddresses: string[],
  other: Netns,
  otherAddresses: string[],
  otherName?: string,
) {
  const link = `v${randomBytes(4).toString("hex")}`;
  const peer = otherName ?? link;
  await one.ip("link", "add", link, "type", "veth", "peer", "name", peer, "netns", other.name);
  for (const [netns, addresses, end] of [
    [one, oneAddresses, link],
    [other, otherAddresses, peer],
  ] as const) {
    for (const address of addresses) await netns.ip("address", "add", address, "dev", end);
    await netns.ip("link", "set", end, "up");
  }
  // The kernel takes up to a second to notice the carrier, and until then a link carries nothing.
  const isUp = async (netns: Netns, end: string) => (await netns.ip("link", "show", end)).includes("state UP");
  await until(`link ${link} to come up`, async () => (await isUp(one, link)) && isUp(other, peer));
  return link;
}

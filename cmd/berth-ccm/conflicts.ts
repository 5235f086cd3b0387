import type { Config } from "../../pkg/config/config.ts";
import { isTOML } from "../../pkg/config/document/toml.ts";
import { NO_CLUSTER_CIDR } from "../../pkg/controllers/route/controller.ts";
import { canonicalCIDR, familyOf } from "../../pkg/net/address.ts";
import type { Flags } from "./flags.ts";

export const hasLbaasFile = ({ config }: Flags): boolean => isTOML(config ?? "");

/** What is wrong with flags beyond their types. `guests` names the providers that a third party has added. */
export function conflicts(flags: Flags, guests: readonly string[]): string[] {
  return [
    ...providerProblems(flags, guests),
    ...nameProblems(flags),
    ...(flags["user-agent"].every((text) => /^[ -~]+$/.test(text)) ? [] : ["--user-agent: expected one line of ASCII"]),
    ...(flags["leader-elect"] ? timingProblems(flags) : []),
  ];
}

/** A ch-k8s-lbaas file chooses its provider itself. */
export const providerName = (flags: Flags, { gateway }: Config): string =>
  hasLbaasFile(flags) && gateway?.staticAddresses ? "static" : flags["cloud-provider"];

/** What the `--config` file and `--cloud-provider` disagree about. */
export function addressSourceProblems(flags: Flags, config: Config): string[] {
  const listed = config.gateway?.staticAddresses !== undefined;
  if (listed === (providerName(flags, config) === "static")) return [];
  return listed
    ? [`${flags.config}: gateway.staticAddresses: only the static provider reads it; pass --cloud-provider=static`]
    : ["--cloud-provider: static has no addresses; list them under gateway.staticAddresses in the --config file"];
}

function providerProblems(flags: Flags, guests: readonly string[]): string[] {
  const name = flags["cloud-provider"];
  if (name === "static" || guests.includes(name)) return [];
  if (name !== "openstack")
    return [
      `--cloud-provider: expected ${["openstack", "static", ...guests].join(" or ")}, not ${JSON.stringify(name)}`,
    ];
  if (flags["cloud-config"] === undefined && !hasLbaasFile(flags))
    return ["--cloud-config: missing; name your cloud.conf, or give --config a ch-k8s-lbaas file"];
  return [];
}

export function nameProblems(flags: Flags): string[] {
  const label = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?";
  const rules = [
    ["cluster-id", /^[\w.-]{1,64}$/, "at most 64 letters, digits, dots, dashes and underscores"],
    [
      "leader-elect-resource-name",
      new RegExp(`^${label}(\\.${label})*$`),
      "lower-case letters, digits, dashes and dots",
    ],
    ["leader-elect-resource-namespace", new RegExp(`^${label}$`), "lower-case letters, digits and dashes"],
  ] as const;
  return rules.flatMap(([name, pattern, expected]) => {
    const value = flags[name];
    return value === undefined || pattern.test(value)
      ? []
      : `--${name}: expected ${expected}, not ${JSON.stringify(value)}`;
  });
}

/** Empty if the flag is absent or bad. */
export function clusterCIDRs(flags: Flags): string[] {
  const written = flags["cluster-cidr"]?.split(",") ?? [];
  const cidrs = written.flatMap((cidr) => canonicalCIDR(cidr.trim()) ?? []);
  return new Set(cidrs.map(familyOf)).size === written.length ? cidrs : [];
}

/** For a process that would run the route controller. To any other, `--cluster-cidr` means nothing. */
export function routeProblems(flags: Flags, { openstack }: Config): string[] {
  if (!flags["configure-cloud-routes"] || !openstack?.route.routerID || clusterCIDRs(flags).length > 0) return [];
  if (flags["cluster-cidr"] === undefined) return [NO_CLUSTER_CIDR];
  const expected = "a CIDR such as 10.244.0.0/16, or one of each family with a comma between";
  return [`--cluster-cidr: expected ${expected}, not ${JSON.stringify(flags["cluster-cidr"])}`];
}

function timingProblems(flags: Flags): string[] {
  const pairs = [
    ["leader-elect-renew-deadline", "leader-elect-lease-duration", "a leader stops before the next one starts"],
    ["leader-elect-retry-period", "leader-elect-renew-deadline", "a leader can renew in time"],
  ] as const;
  const shown = (name: (typeof pairs)[number][0 | 1]) => `--${name} (${flags[name] / 1000}s)`;
  return pairs
    .filter(([shorter, longer]) => flags[shorter] >= flags[longer])
    .map(([shorter, longer, why]) => `${shown(shorter)} must be shorter than ${shown(longer)}, so that ${why}`);
}

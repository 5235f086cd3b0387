import { fail, pass, warn } from "./check.ts";
import { makesPorts, managesGroups, octaviaFloats, type Site } from "./site.ts";

interface Extension {
  readonly alias: string;
  readonly isNeeded: (site: Site) => boolean;
  readonly cost: string;
  /** The setting that does without it. */
  readonly instead?: string;
  readonly optional?: true;
}

const EXTENSIONS: readonly Extension[] = [
  { alias: "standard-attr-description", isNeeded: makesPorts, cost: "berth cannot mark what it creates" },
  {
    alias: "standard-attr-tag",
    isNeeded: ({ config, uses }) => config.origin === "lbaas" || uses.podIPs,
    cost: "berth cannot tag ports",
  },
  {
    alias: "revision-if-match",
    isNeeded: (site) => makesPorts(site) || site.uses.routerID !== undefined,
    cost: "berth can overwrite a change that someone makes to a port or router at the same moment",
    optional: true,
  },
  {
    alias: "router",
    isNeeded: (site) => site.uses.gateway?.floatingIPs === true || octaviaFloats(site),
    cost: "there are no floating IPs",
    instead: "set internal-lb=true, and gateway.floatingIPs to false",
  },
  {
    alias: "port-security",
    isNeeded: ({ uses }) => uses.gateway !== undefined,
    cost: "berth cannot create the gateways' addresses",
    instead: "use gateway.staticAddresses",
  },
  {
    alias: "allowed-address-pairs",
    isNeeded: ({ uses }) => uses.gateway?.agents.some(({ portID }) => portID !== undefined) === true,
    cost: "the gateways' ports cannot be allowed their Services' addresses",
    instead: "turn those ports' security off, and remove portID",
  },
  {
    alias: "security-group",
    isNeeded: managesGroups,
    cost: "berth cannot manage security groups",
    instead: "set manage-security-groups=false",
  },
  {
    alias: "extraroute",
    isNeeded: ({ uses }) => uses.routerID !== undefined,
    cost: "the router can hold no routes",
    instead: "remove [Route] router-id",
  },
];

export function checkExtensions(site: Site, offered: ReadonlySet<string>): void {
  const needed = EXTENSIONS.filter(({ isNeeded }) => isNeeded(site));
  const missing = needed.filter(({ alias }) => !offered.has(alias));
  for (const { alias, cost, instead, optional } of missing) {
    const fix = `ask the cloud's operator to enable it${instead ? `, or ${instead}` : ""}`;
    site.checks.add("features", "neutron", (optional ? warn : fail)(`lacks the extension ${alias}, so ${cost}`, fix));
  }
  const count = needed.length;
  if (missing.length === 0) site.checks.add("features", "neutron", pass(`has every extension needed (${count})`));
}

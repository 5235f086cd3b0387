/** What the host needs so that pods with addresses of one NIC's port are reached by that NIC, and leave by it. */
import { hostCIDR } from "../../net/address.ts";
import { primaryLinks } from "../links/match.ts";
import {
  addressOf,
  type Host,
  type Link,
  MAIN_TABLE,
  POD_PROTOCOL,
  type Routing,
  type Rule,
  type Step,
} from "../links/network.ts";
import { FIRST_TABLE, routeKey, routingOf, ruleKey } from "../links/routing.ts";
import { REPLY_MARK } from "./reply-mark.ts";

export interface PodNetwork {
  /** The name of the pool's NIC. */
  readonly link: string;
  readonly hostIP: string;
  /** A CIDR. */
  readonly subnet: string;
  readonly gateway?: string | undefined;
  readonly leased: readonly string[];
}

/** The link answers ARP for the address, provided that the host's route to it leads elsewhere. */
export interface Proxy {
  readonly link: string;
  readonly address: string;
}

/** The host, with the routes, rules and proxy entries that bear the data path's protocol. */
export interface Observed extends Host {
  readonly proxies: readonly Proxy[];
}

export type PodStep =
  | Exclude<Step, { kind: "set" }>
  | { readonly kind: "proxy"; readonly action: "replace" | "delete"; readonly proxy: Proxy };

/** All are ahead of the rules of secondary NICs, which would send a pod's packet out of a port that drops it. */
const PRIORITY = {
  /** ptp gives each pod a route of its own in the main table, so one rule serves them all. */
  toLocalPods: 29_996,
  replies: 29_997,
  /** Also the record of which address the agent has put on which link. */
  fromHostIP: 29_998,
  /** One for each lease. A rule for the whole subnet would catch the primary NIC's addresses, if it shares that. */
  fromPod: 29_999,
};

const family = "IPv4";
const proxyKey = ({ link, address }: Proxy): string => `${link} ${address}`;
const tableOf = (link: Link): number => FIRST_TABLE + link.index;
const ruleOf = (link: Link, address: string): Rule => ({
  family,
  priority: PRIORITY.fromPod,
  from: hostCIDR(address),
  table: tableOf(link),
});

/** Whether a line of `ip monitor` tells of a loss other than the one that every DEL causes. */
export const isDrift = (line: string): boolean =>
  line.includes("Deleted") && line.includes(`proto ${POD_PROTOCOL}`) && !line.includes(`${PRIORITY.fromPod}:`);

export function leaseSteps(link: Link, address: string, action: "add" | "delete"): PodStep[] {
  return [
    { kind: "rule", action, rule: ruleOf(link, address) },
    { kind: "proxy", action: action === "add" ? "replace" : action, proxy: { link: link.name, address } },
  ];
}

/** The steps from what the host has to what this network needs on this link or, without one, to nothing. */
export function planDatapath(wanted: { network: PodNetwork; link: Link } | undefined, host: Observed): PodStep[] {
  const { routes, rules, proxies, address } = wanted
    ? needsOf(wanted.network, wanted.link, host)
    : { routes: [], rules: [], proxies: [], address: undefined };
  const surplusRules = without(host.rules, rules, ruleKey);
  // A rule stands before its address is added and until it is removed, so that a crash never loses the record.
  const [records, otherRules] = [surplusRules.filter(isRecord), surplusRules.filter((rule) => !isRecord(rule))];
  const addresses = records.flatMap((rule) => recordedBy(rule, host));
  const ruleStep = (action: "add" | "delete") => (rule: Rule) => ({ kind: "rule", action, rule }) as const;
  return [
    ...without(host.proxies, proxies, proxyKey).map((proxy) => ({ kind: "proxy", action: "delete", proxy }) as const),
    ...otherRules.map(ruleStep("delete")),
    ...without(host.routes, routes, routeKey).map((route) => ({ kind: "route", action: "delete", route }) as const),
    ...addresses.map((found) => ({ kind: "address", action: "delete", ...found }) as const),
    ...records.map(ruleStep("delete")),
    ...without(rules, host.rules, ruleKey).map(ruleStep("add")),
    ...(address ? [{ kind: "address", action: "add", ...address } as const] : []),
    ...without(routes, host.routes, routeKey).map((route) => ({ kind: "route", action: "replace", route }) as const),
    ...without(proxies, host.proxies, proxyKey).map((proxy) => ({ kind: "proxy", action: "replace", proxy }) as const),
  ];
}

function needsOf({ hostIP, subnet, gateway, leased }: PodNetwork, link: Link, host: Host) {
  const cidr = subnet.replace(/^[^/]+/, hostIP);
  const primary = primaryLinks(host).flatMap(({ addresses }) => addresses.map((address) => address.cidr));
  // The Node's own traffic is routed as that of any secondary NIC, once the address is there.
  const own: Routing = routingOf(
    {
      entry: { addressing: "Static", addresses: [cidr], ...(gateway !== undefined && { gateway }) },
      link: { ...link, addresses: [{ cidr, leased: false }] },
    },
    family,
    { primary: primary.filter((address) => !address.includes(":")), pods: [] },
  );
  const rules: Rule[] = [
    { family, priority: PRIORITY.toLocalPods, to: subnet, table: MAIN_TABLE, suppress: 31 },
    { family, priority: PRIORITY.replies, mark: REPLY_MARK, table: MAIN_TABLE },
    { family, priority: PRIORITY.fromHostIP, from: hostCIDR(hostIP), table: tableOf(link) },
    ...leased.map((address) => ruleOf(link, address)),
    ...own.rules.filter(({ from }) => from !== hostCIDR(hostIP)),
  ];
  const present = link.addresses.some((address) => addressOf(address.cidr) === hostIP);
  return {
    routes: own.routes,
    rules,
    proxies: leased.map((address) => ({ link: link.name, address })),
    address: present ? undefined : { link: link.name, cidr },
  };
}

const isRecord = ({ priority }: Rule): boolean => priority === PRIORITY.fromHostIP;

/** The address that a rule stands for, unless it is gone or DHCP has taken it over. */
function recordedBy({ from, table }: Rule, { links }: Host) {
  return links
    .filter((link) => tableOf(link) === table)
    .flatMap(({ name, addresses }) =>
      addresses
        .filter(({ cidr, leased }) => !leased && hostCIDR(addressOf(cidr)) === from)
        .map(({ cidr }) => ({ link: name, cidr })),
    );
}

function without<T>(these: readonly T[], those: readonly T[], keyOf: (item: T) => string): T[] {
  const keys = new Set(those.map(keyOf));
  return these.filter((item) => !keys.has(keyOf(item)));
}

/** Source routing: a table for each NIC and the rules that lead to it. The main table is never written. */
import type { SetInterface } from "../../apis/node-interface-set.ts";
import { canonicalAddress, canonicalCIDR, type Family, familyOf, hostCIDR } from "../../net/address.ts";
import { isInside, overlap } from "../../net/ranges.ts";
import { addressesOf, primaryLinks } from "./match.ts";
import {
  addressOf,
  everywhere,
  type Host,
  type Link,
  MAIN_TABLE,
  type Route,
  type Routing,
  type Rule,
  type Step,
} from "./network.ts";

/** A link's table is this plus its index, so no allocation has to be remembered. */
export const FIRST_TABLE = 15_210_000;

const PRIORITY = {
  /** A pod is reached by the cluster's network, whichever of the host's addresses it has called. */
  toPods: 30_000,
  /** Neutron drops a packet whose source is not the port's. */
  fromNIC: 30_001,
  /** For that reason too, the primary NIC goes on answering a neighbour of the secondary one as it did before. */
  fromPrimary: 30_002,
  /** The host's own routes to the subnet or a part of it stand. */
  hostRoutes: 30_003,
  /** What is left has no source yet, or is forwarded. */
  toSubnet: 30_004,
};

type Addressing = Pick<SetInterface, "addressing" | "addresses" | "gateway" | "gateway6">;

export interface Nic {
  readonly entry: SetInterface;
  readonly link: Link;
}

/** A step, with the index of the link that needs it. A removal belongs to none. */
export interface RoutingStep {
  readonly step: Step;
  readonly index?: number;
}

const subnetOf = (cidr: string): string => canonicalCIDR(cidr) ?? cidr;
export const routeKey = ({ table, to, link, via, source }: Route): string => [table, to, link, via, source].join();
export const ruleKey = (rule: Rule): string =>
  [rule.family, rule.priority, rule.from, rule.to, rule.mark, rule.table, rule.suppress].join();

/** The steps from berth's present routes and rules to those that these NICs need. */
export function planRouting(nics: readonly Nic[], host: Host, podRanges: readonly string[]): RoutingStep[] {
  const primary = primaryLinks(host).flatMap(({ addresses }) => addresses.map(({ cidr }) => cidr));
  const routes = new Map<string, RoutingStep>();
  const rules = new Map<string, RoutingStep>();
  for (const nic of nics) {
    const { index } = nic.link;
    for (const family of ["IPv4", "IPv6"] as const) {
      const ofFamily = (cidrs: readonly string[]) => cidrs.filter((cidr) => familyOf(cidr) === family);
      const wanted = routingOf(nic, family, { primary: ofFamily(primary), pods: ofFamily(podRanges) });
      for (const route of wanted.routes) {
        routes.set(routeKey(route), { index, step: { kind: "route", action: "replace", route } });
      }
      for (const rule of wanted.rules) rules.set(ruleKey(rule), { index, step: { kind: "rule", action: "add", rule } });
    }
  }
  // What exists is struck off the wanted lists, and what could not be struck off is surplus.
  const surplusRules = host.rules.filter((rule) => !rules.delete(ruleKey(rule)));
  const surplusRoutes = host.routes.filter((route) => !routes.delete(routeKey(route)));
  return [
    ...surplusRules.map((rule) => ({ step: { kind: "rule", action: "delete", rule } }) as const),
    ...surplusRoutes.map((route) => ({ step: { kind: "route", action: "delete", route } }) as const),
    ...routes.values(),
    ...rules.values(),
  ];
}

/** What one NIC needs for the addresses of one family that it has by now. */
export function routingOf(
  { entry, link }: { readonly entry: Addressing; readonly link: Link },
  family: Family,
  { primary, pods }: { readonly primary: readonly string[]; readonly pods: readonly string[] },
): Routing {
  const present = link.addresses.map(({ cidr }) => addressOf(cidr));
  const cidrs = addressesOf(entry).filter((cidr) => familyOf(cidr) === family && present.includes(addressOf(cidr)));
  if (cidrs.length === 0 || !link.up) return { routes: [], rules: [] };

  const table = FIRST_TABLE + link.index;
  const subnets = [...new Set(cidrs.map(subnetOf))];
  const routes: Route[] = subnets.map((to) => {
    // IPv6 picks the nearest address itself, and refuses a source that is still tentative.
    const first = family === "IPv4" ? cidrs.find((cidr) => subnetOf(cidr) === to) : undefined;
    return { table, link: link.name, to, source: first && addressOf(first) };
  });
  const via = canonicalAddress((family === "IPv4" ? entry.gateway : entry.gateway6) ?? "");
  if (via !== undefined) {
    if (!isInside(hostCIDR(via), subnets)) routes.push({ table, link: link.name, to: hostCIDR(via) });
    routes.push({ table, link: link.name, to: everywhere(family), via });
  }

  const from = (cidr: string) => ({ family, from: hostCIDR(addressOf(cidr)) });
  // A subnet that the primary NIC shares is reached by this one only from this one's address.
  const ownSubnets = subnets.filter((subnet) => overlap([subnet], primary.map(subnetOf)).length === 0);
  const rules: Rule[] = [
    ...pods.map((to) => ({ family, priority: PRIORITY.toPods, to, table: MAIN_TABLE })),
    ...cidrs.map((cidr) => ({ ...from(cidr), priority: PRIORITY.fromNIC, table })),
    ...ownSubnets.flatMap((to) => [
      ...primary.map((cidr) => ({ ...from(cidr), priority: PRIORITY.fromPrimary, to, table: MAIN_TABLE })),
      { family, priority: PRIORITY.hostRoutes, to, table: MAIN_TABLE, suppress: Number(to.split("/")[1]) - 1 },
      { family, priority: PRIORITY.toSubnet, to, table },
    ]),
  ];
  return { routes, rules };
}

/** Reads what `ip -json -Numeric` prints. */
import { z } from "zod";
import { canonicalAddress, canonicalCIDR, type Family, hostCIDR } from "../../net/address.ts";
import { everywhere, type Link, type Route, type Rule } from "./network.ts";

const GLOBAL_SCOPE = "0";
const optional = z.string().optional();

const linksSchema = z.array(
  z.object({
    ifindex: z.int(),
    ifname: z.string(),
    flags: z.array(z.string()),
    mtu: z.int(),
    address: optional,
    permaddr: optional,
    link: z.string().nullish(),
    master: optional,
    linkinfo: z.object({ info_kind: optional }).optional(),
    addr_info: z.array(
      z.object({ local: optional, prefixlen: z.int().optional(), scope: optional, dynamic: z.boolean().optional() }),
    ),
  }),
);

const routesSchema = z.array(
  z.object({
    dst: z.string(),
    dev: optional,
    gateway: optional,
    prefsrc: optional,
    table: optional,
    metric: z.number().default(0),
    nexthops: z.array(z.object({ dev: optional })).default([]),
  }),
);

const rulesSchema = z.array(
  z.object({
    priority: z.int(),
    src: optional,
    srclen: z.int().optional(),
    dst: optional,
    dstlen: z.int().optional(),
    fwmark: optional,
    table: optional,
    protocol: optional,
    suppress_prefixlen: z.int().optional(),
  }),
);

/** `ip` leaves the length off a single address. */
function range(text: string, bits?: number): string {
  const cidr = bits === undefined ? (text.includes("/") ? text : hostCIDR(text)) : `${text}/${bits}`;
  return canonicalCIDR(cidr) ?? cidr;
}

export function readLinks(json: unknown): Link[] {
  return linksSchema.parse(json).map((link) => {
    const kind = link.linkinfo?.info_kind;
    const stacked = kind !== undefined && kind !== "veth";
    return {
      index: link.ifindex,
      name: link.ifname,
      mac: (link.master === undefined ? link.address : (link.permaddr ?? link.address))?.toLowerCase(),
      stacked,
      parent: stacked ? (link.link ?? undefined) : undefined,
      master: link.master,
      mtu: link.mtu,
      up: link.flags.includes("UP"),
      addresses: link.addr_info.flatMap(({ local, prefixlen, scope, dynamic = false }) =>
        local !== undefined && scope === GLOBAL_SCOPE
          ? [{ cidr: `${canonicalAddress(local) ?? local}/${prefixlen}`, leased: dynamic }]
          : [],
      ),
    };
  });
}

/** The links of the default route that the kernel uses: the first of those with the lowest metric. */
export function readUplinks(json: unknown): string[] {
  const [best] = routesSchema.parse(json).toSorted((a, b) => a.metric - b.metric);
  return best ? [best, ...best.nexthops].flatMap(({ dev }) => dev ?? []) : [];
}

/** berth makes no route in the main table, which `ip` leaves unnamed, and none without a link. */
export function readRoutes(json: unknown, family: Family): Route[] {
  return routesSchema.parse(json).flatMap(({ dst, dev, gateway, prefsrc, table }) => {
    if (table === undefined || dev === undefined) return [];
    const to = dst === "default" ? everywhere(family) : range(dst);
    return [{ table: Number(table), to, link: dev, via: gateway && canonicalAddress(gateway), source: prefsrc }];
  });
}

export function readRules(json: unknown, family: Family, owner: number): Rule[] {
  return rulesSchema
    .parse(json)
    .filter(({ protocol, table }) => Number(protocol) === owner && table !== undefined)
    .map((rule) => ({
      family,
      priority: rule.priority,
      from: rule.src === undefined || rule.src === "all" ? undefined : range(rule.src, rule.srclen),
      to: rule.dst === undefined ? undefined : range(rule.dst, rule.dstlen),
      mark: rule.fwmark === undefined ? undefined : Number(rule.fwmark),
      table: Number(rule.table),
      suppress: rule.suppress_prefixlen,
    }));
}

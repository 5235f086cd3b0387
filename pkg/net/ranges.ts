import ipaddr from "ipaddr.js";
import { type Family, familyOf } from "./address.ts";

/** The ranges of one family, less those inside another. */
export function disjointRanges(cidrs: readonly string[], family: Family): string[] {
  const ranges = cidrs
    .filter((cidr) => familyOf(cidr) === family)
    .map((cidr) => {
      const [network, bits] = ipaddr.parseCIDR(cidr);
      return { cidr, network, bits, bytes: Buffer.from(network.toByteArray()) };
    })
    .sort((a, b) => a.bytes.compare(b.bytes) || a.bits - b.bits);
  const kept: typeof ranges = [];
  for (const range of ranges) {
    const last = kept.at(-1);
    if (!last || !range.network.match(last.network, last.bits)) kept.push(range);
  }
  return kept.map(({ cidr }) => cidr);
}

/** What both lists hold. Undefined holds everything. */
export function overlap(one: readonly string[], other: readonly string[] | undefined): string[] {
  if (other === undefined) return [...one];
  // Two CIDRs share nothing unless one holds the other.
  return [...inside(one, other), ...inside(other, one)];
}

/** Whether one of the bounds holds all of the CIDR. */
export const isInside = (cidr: string, bounds: readonly string[]): boolean => inside([cidr], bounds).length > 0;

function inside(cidrs: readonly string[], bounds: readonly string[]): string[] {
  const outer = bounds.map((cidr) => ipaddr.parseCIDR(cidr));
  return cidrs.filter((cidr) => {
    const [network, bits] = ipaddr.parseCIDR(cidr);
    return outer.some(([wide, fewer]) => wide.kind() === network.kind() && fewer <= bits && network.match(wide, fewer));
  });
}

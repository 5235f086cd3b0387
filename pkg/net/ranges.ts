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

/** A range lies in another when its prefix starts with the other's. Looking that up spares comparing every pair. */
function inside(cidrs: readonly string[], bounds: readonly string[]): string[] {
  const outer = new Set(bounds.map(prefixOf));
  const lengths = [...new Set(Array.from(outer, ({ length }) => length))];
  return cidrs.filter((cidr) => {
    const prefix = prefixOf(cidr);
    return lengths.some((length) => outer.has(prefix.slice(0, length)));
  });
}

/** The family, and then the network's bits. */
function prefixOf(cidr: string): string {
  const [network, length] = ipaddr.parseCIDR(cidr);
  const bits = network.toByteArray().map((byte) => byte.toString(2).padStart(8, "0"));
  return network.kind() + bits.join("").slice(0, length);
}

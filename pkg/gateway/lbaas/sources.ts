import ipaddr from "ipaddr.js";
import { familyOf } from "../../net/address.ts";

/** A set of IPv4 addresses, as ascending spans that neither touch nor overlap. */
export type Sources = readonly Span[];
type Span = readonly [first: number, last: number];

const LAST = 2 ** 32 - 1;

export const EVERYONE: Sources = [[0, LAST]];

/** An IPv6 CIDR holds none of them. */
export function sourcesOf(cidr: string): Sources {
  if (familyOf(cidr) !== "IPv4") return [];
  const number = (address: ipaddr.IPv4) => Buffer.from(address.toByteArray()).readUInt32BE();
  return [[number(ipaddr.IPv4.networkAddressFromCIDR(cidr)), number(ipaddr.IPv4.broadcastAddressFromCIDR(cidr))]];
}

export function union(sets: readonly Sources[]): Sources {
  const merged: [number, number][] = [];
  for (const [first, last] of sets.flat().sort(([a], [b]) => a - b)) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function complement(set: Sources): Sources {
  const gaps: Span[] = [];
  let next = 0;
  for (const [first, last] of set) {
    if (first > next) gaps.push([next, first - 1]);
    next = last + 1;
  }
  return next > LAST ? gaps : [...gaps, [next, LAST]];
}

export const intersection = (sets: readonly Sources[]): Sources => complement(union(sets.map(complement)));

/** Each span as nft reads it. */
export function spell(set: Sources): string[] {
  const dotted = (number: number) => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join(".");
  return set.map(([first, last]) => (first === last ? dotted(first) : `${dotted(first)}-${dotted(last)}`));
}

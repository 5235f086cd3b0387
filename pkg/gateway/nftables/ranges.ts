import ipaddr from "ipaddr.js";
import { type Family, familyOf } from "../../net/address.ts";

/** The ranges of one family, less those inside another: the kernel refuses ranges that overlap. */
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

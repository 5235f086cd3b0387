import ipaddr from "ipaddr.js";
import { familyOf } from "../../net/address.ts";

/** A CIDR as its leading bits, so that one contains another exactly if it is a prefix of it. */
function bitsOf(cidr: string): string {
  const [network, length] = ipaddr.parseCIDR(cidr);
  const octets = network.toByteArray().map((octet) => octet.toString(2).padStart(8, "0"));
  return octets.join("").slice(0, length);
}

function cidrOf(bits: string, width: number): string {
  const octets = bits.padEnd(width, "0").match(/.{8}/g) ?? [];
  return `${ipaddr.fromByteArray(octets.map((octet) => Number.parseInt(octet, 2))).toString()}/${bits.length}`;
}

function remainder(block: string, holes: readonly string[]): string[] {
  if (holes.some((hole) => block.startsWith(hole))) return [];
  const inside = holes.filter((hole) => hole.startsWith(block));
  return inside.length === 0 ? [block] : [...remainder(`${block}0`, inside), ...remainder(`${block}1`, inside)];
}

/** The fewest CIDRs that cover a block but none of the holes. All are valid CIDRs. */
export function subtract(block: string, holes: readonly string[]): string[] {
  const family = familyOf(block);
  const relevant = holes.filter((hole) => familyOf(hole) === family).map(bitsOf);
  return remainder(bitsOf(block), relevant).map((bits) => cidrOf(bits, family === "IPv4" ? 32 : 128));
}

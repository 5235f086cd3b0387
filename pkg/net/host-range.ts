import ipaddr from "ipaddr.js";
import { canonicalAddress, canonicalCIDR, type Family, familyOf } from "./address.ts";

/** Consecutive addresses of one family, both ends included. */
export interface AddressRange {
  readonly family: Family;
  readonly first: bigint;
  readonly last: bigint;
}

const BYTES = { IPv4: 4, IPv6: 16 };

const toNumber = (address: string): bigint =>
  BigInt(`0x${Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex")}`);

function toAddress(family: Family, number: bigint): string {
  return ipaddr.fromByteArray([...Buffer.from(number.toString(16).padStart(BYTES[family] * 2, "0"), "hex")]).toString();
}

/**
 * Reads an address, `first-last` or a CIDR; undefined for anything else. A CIDR of more than two addresses leaves out
 * its first and, in IPv4, its last, which hosts on that network take for the network and its broadcast.
 */
export function parseHostRange(text: string): AddressRange | undefined {
  const [network, bits] = canonicalCIDR(text.trim())?.split("/") ?? [];
  if (network !== undefined) {
    const family = familyOf(network);
    const size = 1n << BigInt(BYTES[family] * 8 - Number(bits));
    const [first, last] = [toNumber(network), toNumber(network) + size - 1n];
    return size <= 2n
      ? { family, first, last }
      : { family, first: first + 1n, last: family === "IPv4" ? last - 1n : last };
  }
  const ends = text.split("-").map((end) => canonicalAddress(end.trim()));
  const [from, to] = [ends[0], ends.at(-1)];
  if (ends.length > 2 || from === undefined || to === undefined || familyOf(from) !== familyOf(to)) return undefined;
  const [first, last] = [toNumber(from), toNumber(to)];
  return first <= last ? { family: familyOf(from), first, last } : undefined;
}

export function rangeHolds({ family, first, last }: AddressRange, address: string): boolean {
  return familyOf(address) === family && toNumber(address) >= first && toNumber(address) <= last;
}

export function* addressesIn({ family, first, last }: AddressRange): Generator<string> {
  for (let number = first; number <= last; number++) yield toAddress(family, number);
}

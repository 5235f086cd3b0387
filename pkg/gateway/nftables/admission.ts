import ipaddr from "ipaddr.js";
import type { Dialect } from "./syntax.ts";

// Which clients may connect. A set of intervals would be plainer, but nft and the kernel both copy all of one to change
// any of it. So ranges are kept in hash sets, each as its middle address: the prefix, a one, and zeros. No two ranges
// share that, and a client is looked up once for each prefix length. A single address has no middle, and a set of its own.

/** What a list of clients applies to: a whole frontend, or one of its backends. */
export type Scope = "port" | "backend";

/** The element that admits a CIDR, and the kind of set that it goes in. */
export function admission(cidr: string): { readonly set: "hosts" | "ranges"; readonly address: string } {
  const [network, length] = ipaddr.parseCIDR(cidr);
  const bytes = network.toByteArray();
  if (length === bytes.length * 8) return { set: "hosts", address: network.toString() };
  return { set: "ranges", address: middle(bytes, length) };
}

/** The sets of a scope, and a chain that returns for the clients in them and drops all others. */
export function admissionRules(
  scope: Scope,
  { n, ip, type, bits }: Dialect,
  key: { readonly type: string; readonly lookup: string },
): string {
  const filled = (byte: number) => Array.from({ length: bits / 8 }, () => byte);
  const lookups = Array.from({ length: bits - 1 }, (_, index) => {
    const length = index + 1;
    const client = `${ip} saddr & ${spell(prefix(filled(0xff), length))} | ${middle(filled(0), length)}`;
    return `${key.lookup} . ${client} @${scope}_ranges${n} return`;
  });
  return `
  set restricted_${scope}${n} { type ${key.type}; }
  set ${scope}_hosts${n} { type ${key.type} . ${type}; }
  set ${scope}_ranges${n} { type ${key.type} . ${type}; }
  chain admit_${scope}${n} {
    ${key.lookup} . ${ip} saddr @${scope}_hosts${n} return
    ${lookups.join("\n    ")}
    drop
  }`;
}

const spell = (bytes: number[]): string => ipaddr.fromByteArray(bytes).toString();

const prefix = (bytes: readonly number[], length: number): number[] =>
  bytes.map((byte, index) => byte & (0xff00 >> Math.min(Math.max(length - index * 8, 0), 8)));

const middle = (bytes: readonly number[], length: number): string =>
  spell(prefix(bytes, length).map((byte, index) => (index === length >> 3 ? byte | (0x80 >> (length % 8)) : byte)));

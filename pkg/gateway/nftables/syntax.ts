import { isIP } from "node:net";
import { type Family, familyOf } from "../../net/address.ts";
import type { Protocol } from "../../wire/table.ts";

// The wire has checked all of this already. It is checked again here, where text becomes commands that run as root.

/** How one address family is spelt, and the suffix of its maps and chains. */
export interface Dialect {
  readonly family: Family;
  readonly n: 4 | 6;
  readonly ip: "ip" | "ip6";
  readonly type: "ipv4_addr" | "ipv6_addr";
  readonly bits: 32 | 128;
}

export const DIALECTS = {
  IPv4: { family: "IPv4", n: 4, ip: "ip", type: "ipv4_addr", bits: 32 },
  IPv6: { family: "IPv6", n: 6, ip: "ip6", type: "ipv6_addr", bits: 128 },
} as const satisfies Record<Family, Dialect>;

export const dialectOf = (address: string): Dialect => DIALECTS[familyOf(address)];

/** The bit of the connection mark that asks for masquerading. The bits below it hold the backend's slot. */
export const MARK = 0x10000;

function checked(text: string, valid: boolean, what: string): string {
  if (!valid) throw new Error(`${JSON.stringify(text)} is not ${what}`);
  return text;
}

const isAddress = (text: string): boolean => isIP(text) !== 0 && !text.includes("%");

export const literal = {
  address: (text: string) => checked(text, isAddress(text), "an IP address"),
  range: (text: string) => checked(text, isAddress(/^(.*)\/\d{1,3}$/.exec(text)?.[1] ?? ""), "a CIDR"),
  port: (port: number) => checked(String(port), Number.isInteger(port) && port >= 1 && port <= 65_535, "a port"),
  protocol: (name: Protocol) => checked(name, /^(TCP|UDP|SCTP)$/.test(name), "a protocol").toLowerCase(),
  table: (name: string) => `inet ${checked(name, /^[A-Za-z][\w.-]*$/.test(name), "a table's name")}`,
};

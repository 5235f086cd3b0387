import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

export type Family = "IPv4" | "IPv6";

/** The one spelling of an IP address, or undefined for anything else: zones, octal and short forms included. */
export function canonicalAddress(text: string): string | undefined {
  if (text.includes("%")) return undefined;
  switch (isIP(text)) {
    case 4:
      return text;
    case 6:
      // ipaddr.js would read ::192.0.2.1 as ::ffff:192.0.2.1, which is another address.
      return new URL(`http://[${text}]`).hostname.slice(1, -1);
    default:
      return undefined;
  }
}

/** The one spelling of a CIDR, with its host bits cleared, or undefined for anything else. */
export function canonicalCIDR(text: string): string | undefined {
  const [, host = "", bits = ""] = /^([^/]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const address = canonicalAddress(host);
  if (address === undefined) return undefined;
  const v4 = familyOf(address) === "IPv4";
  if (Number(bits) > (v4 ? 32 : 128)) return undefined;
  return `${(v4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(`${address}/${bits}`).toString()}/${bits}`;
}

/** The family of a valid address or CIDR. */
export function familyOf(address: string): Family {
  return address.includes(":") ? "IPv6" : "IPv4";
}

/** The CIDR that holds only this address. */
export const hostCIDR = (address: string): string => `${address}/${familyOf(address) === "IPv4" ? 32 : 128}`;

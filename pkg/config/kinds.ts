import { canonicalAddress, canonicalCIDR, familyOf } from "../net/address.ts";
import { parseHostRange } from "../net/host-range.ts";
import { parseDuration } from "./duration.ts";
import { insteadOf } from "./wording.ts";

/** A type of value, read the same way in every file format. */
export interface Kind<T> {
  /** Completes "expected …". */
  readonly expected: string;
  /** A bad value is never repeated. */
  readonly secret?: boolean;
  /** Undefined for a bad value. */
  read(text: string): T | undefined;
}

export function complaint(kind: Kind<unknown>, text: string): string {
  return `expected ${kind.expected}${kind.secret ? "" : insteadOf(text)}`;
}

export const text: Kind<string> = { expected: "text", read: (value) => value.trim() };

/** Blanks count, as in a password. */
export const verbatim: Kind<string> = { expected: "text", secret: true, read: (value) => value };

export const boolean: Kind<boolean> = {
  expected: "true or false",
  read(value) {
    if (/^(true|yes|on|1)$/i.test(value.trim())) return true;
    return /^(false|no|off|0)$/i.test(value.trim()) ? false : undefined;
  },
};

export function integer(min: number, max = 2 ** 31 - 1): Kind<number> {
  return {
    expected: `a whole number from ${min} to ${max}`,
    read(value) {
      const number = /^(\+?\d+|0x[\da-f]+)$/i.test(value.trim()) ? Number(value) : Number.NaN;
      return number >= min && number <= max ? number : undefined;
    },
  };
}

/** In milliseconds. The usual upper bound keeps it within what a timer can hold. */
export function duration(min: string, max = "500h"): Kind<number> {
  const [least = 0, most = 0] = [min, max].map(parseDuration);
  return {
    expected: `a duration with a unit, such as 30s or 1m30s, from ${min} to ${max}`,
    read(value) {
      const ms = parseDuration(value.trim().toLowerCase());
      return ms !== undefined && ms >= least && ms <= most ? ms : undefined;
    },
  };
}

/** In any letter case. */
export function choice<const T extends string>(...choices: readonly T[]): Kind<T> {
  return {
    expected: choices.join(" or "),
    read: (value) => choices.find((candidate) => candidate.toLowerCase() === value.trim().toLowerCase()),
  };
}

export function matching(pattern: RegExp, expected: string): Kind<string> {
  return { expected, read: (value) => (pattern.test(value.trim()) ? value.trim() : undefined) };
}

export const httpURL: Kind<string> = {
  expected: "a URL that starts with https:// or http:// and has no user, query or fragment",
  secret: true,
  read(value) {
    const url = value.trim();
    const plain = /^https?:\/\/[^\s/?#@\\]+(\/[^\s?#]*)?$/i.test(url);
    return plain && URL.canParse(url) ? url : undefined;
  },
};

export const ipv4Address: Kind<string> = {
  expected: "an IPv4 address",
  read(value) {
    const address = canonicalAddress(value.trim());
    return address !== undefined && familyOf(address) === "IPv4" ? address : undefined;
  },
};

export const addressOrCIDR: Kind<string> = {
  expected: "an IP address or a CIDR",
  read: (value) => canonicalAddress(value.trim()) ?? canonicalCIDR(value.trim()),
};

export const addressRange: Kind<string> = {
  expected: "an IP address, a CIDR, or a range such as 192.0.2.10-192.0.2.20",
  read: (value) => parseHostRange(value) && value.trim(),
};

export const listenAddress: Kind<string> = {
  expected: "an IP address or a host name, without a port",
  read(value) {
    const host = value.trim().replace(/^\[(.*)\]$/, "$1");
    return canonicalAddress(host) ?? (/^[a-z][a-z\d.-]*$/i.test(host) ? host : undefined);
  },
};

export const interfaceName = matching(/^[\w.@:-]{1,15}$/, "a network interface's name");

/** These names go into a ruleset unquoted. */
export const nftablesName = matching(
  /^[A-Za-z][\w.-]{0,254}$/,
  "a name of letters, digits, _, . and - that starts with a letter",
);

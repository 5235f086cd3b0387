import { isIP } from "node:net";
import { type Kind, matching } from "../../../../config/kinds.ts";
import { isOwnershipTag } from "./names.ts";

/**
 * OCCM reads every other spelling as the default, so guessing what `True` means could take a live address away, and
 * ignoring it could publish a private one.
 */
export const flag: Kind<boolean> = {
  expected: '"true" or "false"',
  read: (value) => (value === "true" || value === "false" ? value === "true" : undefined),
};

export function decimal(min: number, max = 2 ** 31 - 1): Kind<number> {
  return {
    expected: `a whole number from ${min} to ${max}`,
    read(value) {
      const number = /^[+-]?\d+$/.test(value.trim()) ? Number(value) + 0 : Number.NaN;
      return number >= min && number <= max ? number : undefined;
    },
  };
}

export const id = matching(/^[\w-]{1,64}$/, "an ID");

export const name = matching(/^[^\p{Cc}]{1,255}$/u, "a name of at most 255 characters");

export const reference = matching(/^[!-~]{1,255}$/, "a certificate's reference, of at most 255 characters");

const PROXY_POOLS = new Map<string, "PROXY" | "PROXYV2" | false>([
  ["true", "PROXY"],
  ["v1", "PROXY"],
  ["v2", "PROXYV2"],
  ["false", false],
]);

export const proxyVersion: Kind<"PROXY" | "PROXYV2" | false> = {
  expected: '"true", "v1", "v2" or "false"',
  read: (value) => PROXY_POOLS.get(value),
};

const DNS_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

export const hostname: Kind<string> = {
  expected: "a DNS name, not an address",
  read(value) {
    const host = value.trim().toLowerCase().replace(/\.$/, "");
    const valid = host.length <= 253 && isIP(host) === 0 && host.split(".").every((label) => DNS_LABEL.test(label));
    return valid ? host : undefined;
  },
};

/** The distinct items of a comma list. */
export const items = (value: string): string[] => [...new Set(value.split(",").flatMap((item) => item.trim() || []))];

export const tags: Kind<readonly string[]> = {
  expected: "comma-separated tags of at most 255 characters, none starting with kube_service_ or naming berth-ccm.dev/",
  read(value) {
    const list = items(value);
    return list.every((tag) => name.read(tag) !== undefined && !isOwnershipTag(tag)) ? list : undefined;
  },
};

export const portList: Kind<readonly string[]> = {
  expected: "comma-separated numbers or names of the Service's TCP ports",
  read: (value) => (items(value).length > 0 ? items(value) : undefined),
};

/** A label that a Node must have. Without a value, any will do. */
export interface LabelTerm {
  readonly key: string;
  readonly value?: string | undefined;
}

export const labelTerms: Kind<readonly LabelTerm[]> = {
  expected: "comma-separated labels, each as key=value or key",
  read(text) {
    const terms = items(text).map((item) => item.split("=").map((part) => part.trim()));
    const valid = terms.every(
      ([key = "", value = "", ...rest]) => /^[\w./-]+$/.test(key) && /^[\w.-]*$/.test(value) && rest.length === 0,
    );
    return valid ? terms.map(([key = "", value]) => ({ key, value: value || undefined })) : undefined;
  },
};

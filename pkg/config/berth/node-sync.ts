import { field, list, section } from "../document/schema.ts";
import { boolean, duration, type Kind } from "../kinds.ts";
import { isKeyName, isKeyPrefix } from "../kube-names.ts";

/** Which labels, annotations and taints may come from outside the cluster. */
export interface GuardPolicy {
  /** Each is a prefix, or `*.` and a domain, which stands for its subdomains. */
  readonly allowedPrefixes: readonly string[];
  readonly allowedRoles: readonly string[];
  readonly allowNoExecute: boolean;
}

export interface NodeSyncConfig extends GuardPolicy {
  readonly enabled: boolean;
  readonly intervalMs: number;
}

const RESERVED_DOMAINS = ["kubernetes.io", "k8s.io", "x-k8s.io", "berth-ccm.dev"];
const RESERVED_ROLES = ["control-plane", "master"];

/** Whether an entry of `allowedPrefixes` admits a key's prefix. */
export const covers = (entry: string, prefix: string): boolean =>
  entry.startsWith("*.") ? prefix.endsWith(entry.slice(1)) : prefix === entry;

const coversReserved = (entry: string): boolean =>
  RESERVED_DOMAINS.some((domain) => covers(entry, domain) || entry.endsWith(`.${domain}`));

const prefix: Kind<string> = {
  expected: 'a domain in lower case, such as example.com or "*.example.com"',
  read: (value) => (isKeyPrefix(value.trim().replace(/^\*\./, "")) ? value.trim() : undefined),
};

const role: Kind<string> = {
  expected: "a role's name alone, such as worker",
  read: (value) => (isKeyName(value.trim()) ? value.trim() : undefined),
};

export const nodeSync = section({
  enabled: field(boolean).default(false),
  interval: field(duration("100ms")).default(60_000),
  allowedPrefixes: list(
    field(prefix).refine(
      (entry) => !coversReserved(entry),
      `covers keys under one of ${RESERVED_DOMAINS.join(", ")}, which the cluster relies on; use a domain of your own`,
    ),
    "[example.com]",
  ).default([]),
  allowedRoles: list(
    field(role).refine(
      (name) => !RESERVED_ROLES.includes(name.toLowerCase()),
      "would let a server pass for a part of the control plane; remove it",
    ),
    "[worker]",
  ).default([]),
  allowNoExecute: field(boolean).default(false),
})
  .transform(({ interval, ...rest }): NodeSyncConfig => ({ ...rest, intervalMs: interval }))
  .prefault({});

export const defaultNodeSync = nodeSync.parse({});

import type { Family } from "../../net/address.ts";

/** Marks berth's routes and rules in the kernel, so that they are told from all others without a record. */
export const PROTOCOL = 152;
/** The same for the pods' data path, which is kept apart: neither removes what the other has made. */
export const POD_PROTOCOL = 153;
export const MAIN_TABLE = 254;

export interface Address {
  /** The address with its prefix length. */
  readonly cidr: string;
  /** From DHCP or a router advertisement. berth's never are. */
  readonly leased: boolean;
}

export interface Link {
  readonly index: number;
  readonly name: string;
  /** In lower case. For a member of a bond, the one that it came with. */
  readonly mac: string | undefined;
  /** A VLAN, bridge, bond or the like, which may have borrowed a NIC's MAC. */
  readonly stacked: boolean;
  /** The link that a stacked one sits on. */
  readonly parent: string | undefined;
  /** The bridge or bond that it is a member of. */
  readonly master: string | undefined;
  readonly mtu: number;
  readonly up: boolean;
  /** Without link-local ones. */
  readonly addresses: readonly Address[];
}

export interface Route {
  readonly table: number;
  readonly to: string;
  readonly link: string;
  readonly via?: string | undefined;
  readonly source?: string | undefined;
}

export interface Rule {
  readonly family: Family;
  readonly priority: number;
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  /** Packets that have this bit of the mark set. */
  readonly mark?: number | undefined;
  readonly table: number;
  /** Routes with a prefix of this length or less do not count. */
  readonly suppress?: number | undefined;
}

export interface Routing {
  readonly routes: readonly Route[];
  readonly rules: readonly Rule[];
}

/** One reading of the host's network. The routes and rules are berth's only. */
export interface Host extends Routing {
  readonly links: readonly Link[];
  /** The links that the main table's best default route leaves by: IPv4's, or IPv6's on a host without one. */
  readonly uplinks: readonly string[];
}

/** A link's kernel settings that berth may change, as `<family>/<name>` under /proc/sys/net. */
export const SYSCTLS = [
  "ipv4/arp_ignore",
  "ipv4/arp_announce",
  "ipv4/rp_filter",
  "ipv4/promote_secondaries",
  "ipv4/forwarding",
  "ipv4/proxy_delay",
  "ipv6/accept_ra",
] as const;

/** In the order in which they are set. They are restored in reverse. `up` is 0 or 1. */
export const SETTINGS = [...SYSCTLS, "mtu", "up"] as const;
export type Setting = (typeof SETTINGS)[number];
export type Settings = Readonly<Partial<Record<Setting, number>>>;

export type Step =
  | { readonly kind: "set"; readonly link: string; readonly setting: Setting; readonly value: number }
  | { readonly kind: "address"; readonly action: "add" | "delete"; readonly link: string; readonly cidr: string }
  | { readonly kind: "route"; readonly action: "replace" | "delete"; readonly route: Route }
  | { readonly kind: "rule"; readonly action: "add" | "delete"; readonly rule: Rule };

/** The host's network, as the agent reads and changes it. */
export interface Network {
  observe(): Promise<Host>;
  /** Leaves out those that this kernel lacks. */
  settingsOf(link: Link): Promise<Settings>;
  apply(step: Step): Promise<void>;
}

export const addressOf = (cidr: string): string => cidr.replace(/\/\d+$/, "");

export const everywhere = (family: Family): string => (family === "IPv4" ? "0.0.0.0/0" : "::/0");

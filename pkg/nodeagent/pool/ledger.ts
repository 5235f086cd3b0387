import { z } from "zod";
import type { LeaseKey } from "../../cni/protocol.ts";

const address = z.ipv4();
/** Milliseconds since the epoch. */
const time = z.number();

const leaseSchema = z.object({
  network: z.string(),
  containerID: z.string(),
  ifName: z.string(),
  address,
  pod: z.string().optional(),
  netns: z.string(),
  leasedAt: time,
});

export const ledgerSchema = z.object({
  leases: z
    .array(leaseSchema)
    .refine((leases) => new Set(leases.map((lease) => lease.address)).size === leases.length, "an address is repeated"),
  /** In use by a pod whose lease is not on record. */
  recovered: z.array(address),
  /** When each unused address was last given up. One that has never been used is absent. */
  freedAt: z.record(address, time),
  /** To be taken off the port. There is no way back from here, as the request may already be on its way. */
  releasing: z.array(address),
  /** Have left the port, and may return to it while the controller still acts on a spec that lists them. */
  dropped: z.array(address),
});

export type Lease = Readonly<z.infer<typeof leaseSchema>>;
/** All that the agent remembers of its pool. Which addresses the pool has is the controller's to say. */
export type Ledger = Readonly<z.infer<typeof ledgerSchema>>;

export const EMPTY_LEDGER: Ledger = { leases: [], recovered: [], freedAt: {}, releasing: [], dropped: [] };

/** Lets connections, conntrack entries and EndpointSlices forget a pod before another has its address. */
const COOLING_MS = 30_000;

/** Signs, other than a lease, that a pod has an address. */
export interface Sightings {
  /** From the status of live pods: the address, and the pod as `namespace/name`. */
  readonly reported: readonly { readonly address: string; readonly pod: string }[];
  /** The host routes these to a pod's link. That shows minutes before the status does, if an image is being pulled. */
  readonly routed: ReadonlySet<string>;
}

export const isSighted = ({ reported, routed }: Sightings, address: string): boolean =>
  routed.has(address) || reported.some((report) => report.address === address);

/** A key names a sandbox's interface. A pod's name would not do: its next sandbox has the same. */
export const sameKey = (a: LeaseKey, b: LeaseKey): boolean =>
  a.containerID === b.containerID && a.ifName === b.ifName && a.network === b.network;

export const heldAddresses = ({ leases, recovered }: Ledger): string[] => [
  ...leases.map((lease) => lease.address),
  ...recovered,
];

export const isCooling = ({ freedAt }: Ledger, address: string, now: number): boolean =>
  now - (freedAt[address] ?? -Infinity) < COOLING_MS;

/** The addresses that may be leased or released now, the one that has been free longest first. */
export function freeAddresses(ledger: Ledger, ips: readonly string[], sightings: Sightings, now: number): string[] {
  const taken = new Set([...heldAddresses(ledger), ...ledger.releasing, ...ledger.dropped]);
  return ips
    .filter((ip) => !taken.has(ip) && !isSighted(sightings, ip) && !isCooling(ledger, ip, now))
    .sort((a, b) => (ledger.freedAt[a] ?? 0) - (ledger.freedAt[b] ?? 0));
}

/** Ends any other claim to its key or its address. */
export function withLease(ledger: Ledger, lease: Lease): Ledger {
  const { [lease.address]: _, ...freedAt } = ledger.freedAt;
  const others = ledger.leases.filter((other) => !sameKey(other, lease) && other.address !== lease.address);
  const recovered = ledger.recovered.filter((address) => address !== lease.address);
  return { ...ledger, freedAt, recovered, leases: [...others, lease] };
}

export function withoutLeases(ledger: Ledger, ended: readonly Lease[], now: number): Ledger {
  return {
    ...ledger,
    leases: ledger.leases.filter((lease) => !ended.includes(lease)),
    freedAt: { ...ledger.freedAt, ...Object.fromEntries(ended.map((lease) => [lease.address, now])) },
  };
}

/** Records the addresses that pods use without a lease, and frees those that they have stopped using. */
export function withSightings(ledger: Ledger, ips: readonly string[], sightings: Sightings, now: number): Ledger {
  const leased = new Set(ledger.leases.map((lease) => lease.address));
  // After a DEL the route lasts a moment and the pod's status longer. Both keep the address from other pods, no more.
  const inUse = (ip: string) =>
    ip in ledger.freedAt ? sightings.routed.has(ip) && !isCooling(ledger, ip, now) : isSighted(sightings, ip);
  const recovered = ips.filter((ip) => !leased.has(ip) && inUse(ip));
  const freed = [...Object.entries(ledger.freedAt), ...ledger.recovered.map((ip) => [ip, now] as const)]
    .filter(([ip]) => ips.includes(ip) && !recovered.includes(ip))
    // After the clock was set back, an address would else cool until it had caught up.
    .map(([ip, at]) => [ip, Math.min(at, now)] as const);
  return { ...ledger, recovered, freedAt: Object.fromEntries(freed) };
}

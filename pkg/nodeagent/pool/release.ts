import { freeAddresses, type Ledger, type Sightings } from "./ledger.ts";

/** What one version of the NodeNetworkConfig says about releases. */
export interface Handshake {
  readonly ips: readonly string[];
  /** `spec.releasedIPs`. */
  readonly listed: readonly string[];
  /** The status answers this very spec. */
  readonly observed: boolean;
}

/** Moves each release on by as much as the controller has confirmed. The spec makes up for a ledger that was lost. */
export function followReleases(ledger: Ledger, { ips, listed, observed }: Handshake, sightings: Sightings): Ledger {
  const inUse = new Set([...ledger.leases.map((lease) => lease.address), ...sightings.routed]);
  const marked = [...new Set([...ledger.releasing, ...listed])];
  // Only a hand can have listed an address that is in use, and the pod comes first.
  const releasing = marked.filter((ip) => ips.includes(ip) && !inUse.has(ip));
  const dropped = [...new Set([...ledger.dropped, ...marked])].filter(
    (ip) => !releasing.includes(ip) && (listed.includes(ip) || !observed),
  );
  return { ...ledger, releasing, dropped };
}

/** Marks free addresses until the rest number `target`. Those already marked count, so a retry marks no more. */
export function markSurplus(
  ledger: Ledger,
  ips: readonly string[],
  sightings: Sightings,
  { target, now }: { readonly target: number; readonly now: number },
): Ledger {
  const surplus = Math.max(ips.length - ledger.releasing.length - target, 0);
  const marked = freeAddresses(ledger, ips, sightings, now).slice(0, surplus);
  return { ...ledger, releasing: [...ledger.releasing, ...marked] };
}

import type { PodHost } from "./host.ts";
import { isCooling, isSighted, type Lease, type Ledger, type Sightings } from "./ledger.ts";

/** A younger lease may belong to a sandbox that is still being set up. */
const RECLAIM_AFTER_MS = 2 * 60_000;

/** The leases whose DEL never came. Any one sign of life keeps a lease. */
export async function lostLeases(
  leases: readonly Lease[],
  sightings: Sightings,
  host: PodHost,
  now: number,
): Promise<Lease[]> {
  const silent = leases.filter(
    ({ address, leasedAt }) => now - leasedAt > RECLAIM_AFTER_MS && !isSighted(sightings, address),
  );
  const present = await Promise.all(silent.map(({ netns }) => host.hasNamespace(netns)));
  return silent.filter((_, index) => !present[index]);
}

/**
 * The address of a pod's dead sandbox, for its new one. A pod reports that address until it has another, which keeps it
 * from being reclaimed: without this a full pool would never recover from a reboot.
 */
export async function leftBehind(
  ledger: Ledger,
  reported: Sightings["reported"],
  host: PodHost,
  { pod, netns, now }: Pick<Lease, "pod" | "netns"> & { readonly now: number },
): Promise<string | undefined> {
  const address = reported.find((report) => report.pod === pod)?.address;
  if (address === undefined || reported.some((report) => report.address === address && report.pod !== pod)) return;
  if (isCooling(ledger, address, now) || [...ledger.releasing, ...ledger.dropped].includes(address)) return;
  const lease = ledger.leases.find((candidate) => candidate.address === address);
  if (lease && (lease.pod !== pod || lease.netns === netns || (await host.hasNamespace(lease.netns)))) return;
  return (await host.routed()).has(address) ? undefined : address;
}

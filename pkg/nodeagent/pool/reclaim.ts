import type { PodHost } from "./host.ts";
import { isSighted, type Lease, type Sightings } from "./ledger.ts";

/** A younger lease may belong to a sandbox that is still being set up. */
export const RECLAIM_AFTER_MS = 2 * 60_000;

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

import { heldAddresses, isSighted, isCooling, type Ledger, type Sightings } from "./ledger.ts";
import type { Supply } from "./supply.ts";

/** Each address of the pool is in exactly one state. */
export type Usage = Readonly<Record<"leased" | "reserved" | "cooling" | "releasing" | "free", number>>;

export function usageOf(ledger: Ledger, ips: readonly string[], sightings: Sightings, now: number): Usage {
  const leased = new Set(ledger.leases.map((lease) => lease.address));
  const held = new Set(heldAddresses(ledger));
  const usage = { leased: 0, reserved: 0, cooling: 0, releasing: 0, free: 0 };
  for (const ip of ips) {
    if (leased.has(ip)) usage.leased++;
    else if (held.has(ip) || isSighted(sightings, ip)) usage.reserved++;
    else if (ledger.releasing.includes(ip) || ledger.dropped.includes(ip)) usage.releasing++;
    else if (isCooling(ledger, ip, now)) usage.cooling++;
    else usage.free++;
  }
  return usage;
}

/** An ADD whose pod has left an address of the pool behind can have that one, which is counted already. */
export function unmetAdds(
  waiting: readonly (string | undefined)[],
  ips: readonly string[],
  { reported, routed }: Sightings,
): number {
  const left = reported.filter(({ address }) => ips.includes(address) && !routed.has(address));
  return waiting.filter((pod) => !left.some((report) => report.pod === pod)).length;
}

/** Cooling addresses count only while an ADD waits: then pods come and go faster than the spares can cover. */
export function demandOf({ leased, reserved, cooling }: Usage, pods: number, waitingAdds: number): number {
  return Math.max(pods, leased + reserved + (waitingAdds > 0 ? waitingAdds + cooling : 0));
}

/** Ends up in the pod's events, so it says what to do. */
export function whyEmpty(usage: Usage, { ips, scaler, exhausted, trouble, subnet }: Supply): string {
  const states = Object.entries(usage).flatMap(([state, count]) => (count > 0 ? `${count} ${state}` : []));
  const fact = `none of the pool's ${ips.length} addresses is free${states.length > 0 ? ` (${states.join(", ")})` : ""}`;
  if (ips.length >= scaler.maxIPs)
    return `${fact}, and podIPs.maxIPs is ${scaler.maxIPs}; raise it, or run fewer pods here`;
  if (exhausted) return `${fact}, and the subnet ${subnet} is exhausted`;
  return `${fact}; ${trouble ?? "berth-ccm has yet to add more, see the Node's NodeNetworkConfig"}`;
}

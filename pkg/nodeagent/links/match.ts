import type { SetInterface } from "../../apis/node-interface-set.ts";
import { canonicalAddress, canonicalCIDR, type Family, familyOf } from "../../net/address.ts";
import { addressOf, type Host, type Link } from "./network.ts";

/** An entry's link, or why the agent keeps its hands off. */
export type Match =
  | { readonly kind: "found"; readonly link: Link }
  | { readonly kind: "missing" }
  | { readonly kind: "refused"; readonly link?: Link; readonly reason: string; readonly message: string };

/** The links that the default route depends on: its own, and all that those are stacked on. */
export function primaryLinks({ links, uplinks }: Host): Link[] {
  const primary = new Set(links.filter(({ name }) => uplinks.includes(name)));
  for (const upper of primary) {
    for (const link of links) if (link.master === upper.name || link.name === upper.parent) primary.add(link);
  }
  return [...primary];
}

export const macOf = (entry: SetInterface): string => entry.mac.toLowerCase();

/** The addresses that the agent sets, spelled as the kernel's are read. */
export function addressesOf({ addressing, addresses }: Pick<SetInterface, "addressing" | "addresses">): string[] {
  if (addressing !== "Static") return [];
  return addresses.map((cidr) => cidr.replace(/^[^/]+/, (address) => canonicalAddress(address) ?? address));
}

/** Matches each entry. Of two that want one link or one address, the earlier gets it. */
export function matchLinks(entries: readonly SetInterface[], host: Host): Map<SetInterface, Match> {
  const primary = primaryLinks(host);
  const matches = new Map<SetInterface, Match>();
  const served: SetInterface[] = [];
  for (const entry of entries) {
    const match = matchLink(entry, host, primary, served);
    if (match.kind === "found" && entry.state === "Present") served.push(entry);
    matches.set(entry, match);
  }
  return matches;
}

function matchLink(entry: SetInterface, host: Host, primary: readonly Link[], served: readonly SetInterface[]): Match {
  const candidates = host.links.filter(({ mac, stacked }) => mac === macOf(entry) && !stacked);
  const [link] = candidates;
  if (!link) return { kind: "missing" };
  if (candidates.length > 1) {
    const names = candidates.map(({ name }) => name).join(", ");
    return { kind: "refused", reason: "AmbiguousMAC", message: `${names} all have the MAC ${entry.mac}; remove one` };
  }
  const refused = (reason: string, message: string): Match => ({ kind: "refused", link, reason, message });
  if (primary.includes(link)) {
    return refused(
      "PrimaryInterface",
      `${link.name} carries the host's default route; if it is not the primary NIC, give that route a higher metric`,
    );
  }
  if (entry.state === "Releasing") return { kind: "found", link };

  const twin = served.find((other) => macOf(other) === macOf(entry));
  if (twin) return refused("AmbiguousMAC", `${twin.slot} has the MAC ${entry.mac} too; replace one of the ports`);
  if (link.master !== undefined && (entry.addressing === "Static" || entry.device?.kind === "VFIO")) {
    return refused("HasMaster", `${link.name} is a member of ${link.master}; take it out, or use addressing: None`);
  }
  const invalid = invalidValue(entry);
  if (invalid !== undefined) return refused("InvalidAddress", invalid);

  // A source rule for another link's address would take that link's traffic.
  const holders = [
    ...host.links.filter((other) => other !== link).map((o) => [o.name, o.addresses.map(({ cidr }) => cidr)] as const),
    ...served.map((other) => [other.slot, addressesOf(other)] as const),
  ];
  const wanted = addressesOf(entry).map(addressOf);
  for (const [holder, cidrs] of holders) {
    const taken = cidrs.map(addressOf).find((address) => wanted.includes(address));
    if (taken) return refused("AddressInUse", `${holder} has ${taken} already; use subnets that do not overlap`);
  }
  return { kind: "found", link };
}

function invalidValue({ addresses, gateway, gateway6 }: SetInterface): string | undefined {
  const bad = addresses.find((cidr) => canonicalCIDR(cidr) === undefined || cidr.endsWith("/0"));
  if (bad !== undefined) return `addresses: expected an address with its prefix length, not ${JSON.stringify(bad)}`;
  const check = (field: string, value: string | undefined, family: Family) =>
    value === undefined || (canonicalAddress(value) !== undefined && familyOf(value) === family)
      ? undefined
      : `${field}: expected an ${family} address, not ${JSON.stringify(value)}`;
  return check("gateway", gateway, "IPv4") ?? check("gateway6", gateway6, "IPv6");
}

import { randomUUID } from "node:crypto";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";
import { canonicalAddress, familyOf } from "../net/address.ts";
import type { Address } from "./addresses/address.ts";
import type { Listing } from "./addresses/listing.ts";
import type { PortMapper, Want } from "./mapper.ts";
import { type Placement, placementsOf } from "./record.ts";
import { termsOf } from "./terms.ts";
import { kindOf, type Policy, wantOf } from "./want.ts";

export type Setting = Policy & { readonly clusterID: string };

/** A Service that was on an address. */
interface Trace {
  readonly address: Address;
  readonly want: Want;
  /** What its record says that it had there. */
  readonly had: readonly string[];
  /** Its status shows the address. A Service's owner can edit the record, but not the status. */
  readonly proven: boolean;
}

export const publishedBy = ({ ingress }: LoadBalancedService): string[] =>
  ingress.flatMap(({ ip }) => canonicalAddress(ip ?? "") ?? []);

/**
 * Puts every Service back where its record or its status says that it was, and gives the addresses concerned. Those
 * that are sure to have had a listener go first, so neither an edit nor a forged record takes it from them.
 */
export function restore(
  services: readonly LoadBalancedService[],
  listing: Listing,
  setting: Setting,
  mapper: PortMapper,
): Address[] {
  const finder = new AddressFinder(listing, services.flatMap(publishedBy), setting);
  const traces = services.flatMap((service) => tracesOf(service, finder, setting));
  const proven = traces.filter((trace) => trace.proven);
  for (const { address, want, had } of proven) {
    mapper.hold(address.handle, { ...want, listeners: want.listeners.filter((listener) => had.includes(listener)) });
  }
  for (const { address, want } of proven) mapper.hold(address.handle, want);
  for (const { address, want } of traces.filter((trace) => !trace.proven)) {
    if (mapper.admits(address.handle, want)) mapper.hold(address.handle, want);
  }
  return [...new Set(traces.map(({ address }) => address))];
}

function tracesOf(service: LoadBalancedService, finder: AddressFinder, setting: Setting): Trace[] {
  const placements = placementsOf(service, setting.clusterID, setting.floatingIPs);
  const traces = new Map<Address, Trace>();
  const note = (address: Address | undefined, placement: Placement | undefined, proven: boolean): void => {
    if (!address || traces.has(address)) return;
    const { family } = address.kind;
    const terms = placement?.terms ?? termsOf(service, family);
    if (proven && terms.requested === address.published) address.kind = { ...address.kind, requested: terms.requested };
    traces.set(address, {
      address,
      want: wantOf(service, family, terms, setting),
      had: placement?.listeners ?? [],
      proven,
    });
  };
  for (const ip of publishedBy(service)) {
    const found = finder.byPublic(ip);
    const placement = placements.find(({ id, family }) =>
      found?.port ? id === found.port.id : family === familyOf(ip),
    );
    note(found ?? finder.damaged(ip, placement), placement, true);
  }
  for (const placement of placements) note(finder.unproven(placement), placement, false);
  return [...traces.values()];
}

/** Gives the same Address for the same resources, however they are named. */
class AddressFinder {
  readonly #listing: Listing;
  readonly #policy: Policy;
  readonly #byPort = new Map<string, Address>();
  readonly #byPublic = new Map<string, Address>();

  constructor(listing: Listing, published: readonly string[], policy: Policy) {
    this.#listing = listing;
    this.#policy = policy;
    for (const port of listing.ports) {
      const address = listing.addressOf(port);
      this.#byPort.set(port.id, address);
      if (port.ownership === "foreign") continue;
      this.#byPublic.set(port.address, address);
      if (address.floatingIP) this.#byPublic.set(address.floatingIP.address, address);
    }
    for (const ip of published) {
      const address = this.#byPublic.get(ip);
      if (address) address.published ??= ip;
    }
  }

  byPublic(ip: string): Address | undefined {
    return this.#byPublic.get(ip);
  }

  /** A record alone counts only for a port that is already this cluster's. */
  unproven({ id, floating, terms }: Placement): Address | undefined {
    const address = this.#byPort.get(id);
    if (address?.port?.ownership !== "owned") return undefined;
    if (floating && address.published === undefined) address.kind = kindOf(address.kind.family, terms, this.#policy);
    return address;
  }

  /** A published address whose port or floating IP is gone or has come loose, if there is a sign that it was ours. */
  damaged(ip: string, placement: Placement | undefined): Address | undefined {
    const floatingIP = this.#listing.loose(ip, { formerPortID: placement?.id, requested: placement?.terms.requested });
    const named = placement && this.#byPort.get(placement.id);
    const recorded = !floatingIP && isUnprovable(named) ? undefined : named;
    if (!placement && floatingIP?.ownership !== "owned") return undefined;
    if (recorded && !canMend(recorded, floatingIP?.ownership)) return undefined;
    // Had it been the address of a port that is still there, it would have been found.
    const floating = recorded !== undefined || floatingIP !== undefined || (placement?.floating ?? false);
    const network = floating ? (placement?.terms.network ?? this.#policy.floatingNetworkID) : undefined;
    const kind = { family: familyOf(ip), floating, network };
    const address = Object.assign(recorded ?? { handle: randomUUID() }, { kind, floatingIP, published: ip });
    this.#byPublic.set(ip, address);
    return address;
  }
}

/** With its floating IP gone, nothing shows that an inherited port is this cluster's, so a new one is made. */
const isUnprovable = (address: Address | undefined): boolean =>
  address?.port?.ownership === "inherited" && address.published === undefined;

/** A port that others know by another address is not this Service's, whatever its record says. */
function canMend({ port, published }: Address, floatingIP: string | undefined): boolean {
  if (published !== undefined) return false;
  return port?.ownership === "owned" || (port?.ownership === "inherited" && floatingIP === "inherited");
}

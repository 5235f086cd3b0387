import { randomUUID } from "node:crypto";
import type { LoadBalancedService } from "../cloudprovider/loadbalancer.ts";
import type { Address, Listing } from "./addresses/listing.ts";
import type { PortMapper, Want } from "./mapper.ts";
import { type Placement, readRecord } from "./record.ts";
import { groupOf, type Sharing, wantOf } from "./want.ts";

export interface Setting {
  readonly clusterID: string;
  readonly sharing: Sharing;
  /** Whether a new address gets a floating IP. */
  readonly floating: boolean;
}

/** A Service that was on an address. */
interface Trace {
  readonly address: Address;
  readonly want: Want;
  /** What its record says that it had there. */
  readonly had: readonly string[];
  /** Its status shows the address. A Service's owner can edit the record, but not the status. */
  readonly proven: boolean;
}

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
  const finder = new AddressFinder(listing, services, setting.floating);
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

function tracesOf(service: LoadBalancedService, finder: AddressFinder, { clusterID, sharing }: Setting): Trace[] {
  const placements = readRecord(service, clusterID)?.ports ?? [];
  const traces = new Map<Address, Trace>();
  const note = (address: Address | undefined, placement: Placement | undefined, proven: boolean): void => {
    if (!address || traces.has(address)) return;
    const want = wantOf(service, sharing, placement ? placement.group : groupOf(service));
    traces.set(address, { address, want, had: placement?.listeners ?? [], proven });
  };
  for (const { ip } of service.ingress) {
    if (ip === undefined) continue;
    const address = finder.byPublic(ip);
    const placement = address?.port ? placements.find(({ id }) => id === address.port?.id) : placements[0];
    note(address ?? finder.damaged(ip, placement), placement, true);
  }
  for (const placement of placements) {
    const address = finder.byPort(placement.id);
    if (address?.port?.owned) note(address, placement, false);
  }
  return [...traces.values()];
}

/** Gives the same Address for the same resources, however they are named. */
class AddressFinder {
  readonly #listing: Listing;
  readonly #byPort = new Map<string, Address>();
  readonly #byPublic = new Map<string, Address>();

  constructor(listing: Listing, services: readonly LoadBalancedService[], floating: boolean) {
    this.#listing = listing;
    for (const port of listing.ports) {
      const floatingIP = listing.floatingIPOn(port);
      const address = {
        handle: port.id,
        floating: floating || floatingIP !== undefined,
        port,
        floatingIP,
        published: floatingIP?.address,
      };
      this.#byPort.set(port.id, address);
      this.#byPublic.set(port.address, address);
      if (floatingIP) this.#byPublic.set(floatingIP.address, address);
    }
    for (const { ip = "" } of services.flatMap(({ ingress }) => ingress)) {
      const address = this.#byPublic.get(ip);
      if (address && !address.floatingIP) Object.assign(address, { floating: false, published: ip });
    }
  }

  byPort(id: string): Address | undefined {
    return this.#byPort.get(id);
  }

  byPublic(ip: string): Address | undefined {
    return this.#byPublic.get(ip);
  }

  /** A published address whose port or floating IP is gone or has come loose, if there is a sign that it was ours. */
  damaged(ip: string, placement: Placement | undefined): Address | undefined {
    const floatingIP = this.#listing.loose(ip, placement?.id);
    if (!placement && !floatingIP) return undefined;
    const recorded = placement && this.byPort(placement.id);
    if (recorded && (recorded.published !== undefined || !recorded.port?.owned)) return undefined;
    // Had it been the address of a port that is still there, it would have been found.
    const floating = recorded !== undefined || floatingIP !== undefined || (placement?.floating ?? false);
    const address = Object.assign(recorded ?? { handle: randomUUID() }, { floating, floatingIP, published: ip });
    this.#byPublic.set(ip, address);
    return address;
  }
}

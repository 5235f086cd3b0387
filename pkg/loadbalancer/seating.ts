import { RefusedError } from "../cloudprovider/errors.ts";
import type { IPFamily, L3Port } from "../cloudprovider/l3ports.ts";
import type { Handover, LoadBalancedService } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import { familyOf } from "../net/address.ts";
import type { Environment } from "../runtime/environment.ts";
import type { Kind } from "./addresses/address.ts";
import { AddressPool, type AddressState, type Demand, type PoolOptions } from "./addresses/pool.ts";
import { PortMapper, type Want } from "./mapper.ts";
import { publishedBy } from "./restore.ts";
import { termsOf } from "./terms.ts";
import { answersTo, kindOf, suits, wantOf } from "./want.ts";

export interface SeatingOptions extends Pick<PoolOptions, "cloud" | "executor"> {
  readonly config: GatewayConfig;
  /** Called when there is news of a Service's addresses. */
  readonly wake: (key: string) => void;
}

export interface Wishes {
  /** A port that a new Service would like. */
  readonly preset?: L3Port | undefined;
  /** The floating IP that it brings from another back end. */
  readonly handover?: Handover | undefined;
}

/** What a Service has on one address. */
export interface Seat {
  readonly address: AddressState;
  readonly share: Want;
}

/** A Service that is being released, and the addresses that it was on. */
export interface Departure {
  readonly since: number;
  readonly handles: readonly string[];
}

/** Joins the PortMapper's choices to the addresses that the pool keeps: one is made when needed and goes when empty. */
export class Seating {
  readonly mapper = new PortMapper();
  readonly pool: AddressPool;
  readonly departures = new Map<string, Departure>();
  /** Services that are moving to another back end. What they alone are on is neither repaired nor joined. */
  readonly #emigrants = new Set<string>();
  readonly #config: GatewayConfig;
  readonly #env: Environment;

  constructor({ wake, ...options }: SeatingOptions, env: Environment) {
    this.#config = options.config;
    this.#env = env;
    const onChange = (handle: string): void => {
      for (const key of this.mapper.holdersOf(handle)) wake(key);
      for (const [key, { handles }] of this.departures) if (handles.includes(handle)) wake(key);
    };
    this.pool = new AddressPool({ ...options, demand: (handle) => this.#demand(handle), onChange }, env);
  }

  seatsOf(key: string): Seat[] {
    return this.mapper.addressesOf(key).flatMap((handle) => {
      const address = this.pool.state(handle);
      const share = this.mapper.share(key, handle);
      return address && share ? { address, share } : [];
    });
  }

  /**
   * Gives the Service a seat in each family, and returns those. It keeps any other only while its status shows that
   * one, so that a move has no gap. A RefusedError changes nothing.
   */
  seat(service: LoadBalancedService, families: readonly IPFamily[], { preset, handover }: Wishes): Seat[] {
    const { key } = service;
    const choices = families.map((family) => {
      const want = wantOf(service, family, termsOf(service, family), this.#config);
      const kind = kindOf(family, want.terms, this.#config);
      const takes = kind.floating && handover && (kind.requested ?? handover.address) === handover.address;
      const sought = takes ? { ...kind, requested: handover.address } : kind;
      return { want, kind, incoming: takes ? handover : undefined, ...this.#choose(want, sought, preset) };
    });
    this.departures.delete(key);
    this.#stopEmigrating(key);
    const targets = choices.map(({ want, kind, incoming, handle, preferred }) => {
      const target = handle ?? this.pool.open(kind, preferred);
      this.#hold(target, want);
      this.pool.expect(target, incoming);
      return target;
    });

    const published = publishedBy(service);
    for (const { address, share } of this.seatsOf(key).filter((seat) => !targets.includes(seat.address.handle))) {
      const { listeners } = wantOf(service, share.family, share.terms, this.#config);
      if (published.includes(address.public ?? "")) this.mapper.hold(address.handle, { ...share, listeners });
      else this.#leave(key, address.handle);
    }
    const seats = this.seatsOf(key);
    return targets.flatMap((target) => seats.find(({ address }) => address.handle === target) ?? []);
  }

  /** Gives the Service's floating IP, and leaves that alone from now on. Refuses if others are on it. */
  emigrate(key: string): Handover | undefined {
    const { address } = this.seatsOf(key).find((seat) => seat.address.kind.floating && seat.address.public) ?? {};
    const others = address ? this.mapper.holdersOf(address.handle).filter((other) => other !== key) : [];
    if (others.length > 0) {
      const fix = 'move or delete those first, or set berth-ccm.dev/address-group to "none" for an address of its own';
      throw new RefusedError("MoveRefused", `${address?.public} is shared with ${others.sort().join(", ")}; ${fix}`);
    }
    this.freeze(key);
    return address?.public && address.port ? { address: address.public, portID: address.port.id } : undefined;
  }

  freeze(key: string): void {
    if (this.mapper.addressesOf(key).length > 0) this.#emigrants.add(key);
  }

  /** Frees the Service's listeners. Its addresses stay until `vacate`. */
  depart(key: string, keepFloatingIP: boolean): Departure {
    const departure = this.departures.get(key) ?? {
      since: this.#env.clock.monotonic(),
      handles: this.mapper.addressesOf(key),
    };
    this.departures.set(key, departure);
    this.#stopEmigrating(key);
    for (const { address, share } of this.seatsOf(key)) {
      if (keepFloatingIP) this.pool.setKeep(address.handle, true);
      this.mapper.hold(address.handle, { ...share, listeners: [] });
    }
    return departure;
  }

  vacate(key: string): void {
    for (const handle of this.mapper.addressesOf(key)) this.#leave(key, handle);
  }

  #choose(want: Want, kind: Kind, preset: L3Port | undefined): { handle?: string | undefined; preferred?: string } {
    const test = (handle: string, holds: (address: AddressState) => boolean): boolean => {
      const address = this.pool.state(handle);
      return address !== undefined && holds(address);
    };
    const choose = (extra: (address: AddressState) => boolean): string | undefined =>
      this.mapper.choose(want, {
        established: (handle) => test(handle, ({ known }) => known !== undefined),
        suits: (handle) =>
          test(handle, (address) => suits(address, kind) && extra(address)) && !this.#isPromised(handle, want.key),
      });

    const { requested } = kind;
    if (preset && !requested && familyOf(preset.address) === kind.family) {
      const isPreset = ({ port }: AddressState): boolean => port?.id === preset.id;
      if (!this.pool.states().some(isPreset)) return { preferred: preset.address };
      return { handle: choose(isPreset) ?? choose(() => true) };
    }
    const handle = choose(() => true);
    if (handle === undefined && requested && this.pool.states().some((address) => answersTo(address, requested))) {
      throw new RefusedError(
        "AddressUnavailable",
        `spec.loadBalancerIP ${requested} is in use, and can be shared only by Services of one sharing scope and ` +
          "address group whose ports differ; ask for another address, or change the ports or the group",
      );
    }
    return { handle };
  }

  #hold(handle: string, want: Want): void {
    const wasKeeping = this.mapper.share(want.key, handle)?.terms.keep;
    this.mapper.hold(handle, want);
    // Only the Service that had a floating IP kept takes that back, so one that merely reuses it never dooms it.
    if (want.terms.keep || wasKeeping) {
      const keepers = this.mapper.holdersOf(handle).filter((key) => this.mapper.share(key, handle)?.terms.keep);
      this.pool.setKeep(handle, keepers.length > 0);
    }
    const address = this.pool.state(handle);
    if (!address?.failure && (address?.public === undefined || !address.pairProblems)) this.pool.review(handle);
  }

  #isPromised(handle: string, asker: string): boolean {
    return (
      this.#emigrants.size > 0 && this.mapper.holdersOf(handle).some((key) => key !== asker && this.#emigrants.has(key))
    );
  }

  #stopEmigrating(key: string): void {
    if (this.#emigrants.delete(key)) for (const handle of this.mapper.addressesOf(key)) this.pool.doubt(handle);
  }

  #leave(key: string, handle: string): void {
    this.mapper.drop(key, handle);
    if (this.mapper.holdersOf(handle).length === 0) this.pool.review(handle);
  }

  #demand(handle: string): Demand {
    const holders = this.mapper.holdersOf(handle);
    if (holders.length === 0) return "unused";
    return holders.every((key) => this.departures.has(key) || this.#emigrants.has(key)) ? "idle" : "needed";
  }
}

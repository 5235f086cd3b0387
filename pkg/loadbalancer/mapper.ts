import type { IPFamily } from "../cloudprovider/l3ports.ts";
import type { Terms } from "./terms.ts";

/** A protocol and a port number, such as `TCP/80`. On one address, each belongs to at most one Service. */
export type Listener = string;

export const listenerOf = ({ protocol, port }: { readonly protocol: string; readonly port: number }): Listener =>
  `${protocol}/${port}`;

/** What a Service needs of an address. */
export interface Want {
  readonly key: string;
  readonly family: IPFamily;
  /** Only Services of one scope are put together. */
  readonly scope: string;
  readonly listeners: readonly Listener[];
  readonly terms: Terms;
}

/** What the mapper has to be told about addresses. */
export interface Judge {
  /** It has worked at some time. */
  readonly established: (handle: string) => boolean;
  /** It is of the kind that the Service would be given today. */
  readonly suits: (handle: string) => boolean;
}

const askAlike = (a: Terms, b: Terms): boolean =>
  a.internal === b.internal && a.network === b.network && a.requested === b.requested;

interface Tenancy {
  readonly holders: Map<string, Want>;
  readonly taken: Map<Listener, string>;
}

/**
 * Which Service has which listeners on which address. It does no I/O and knows addresses only by a handle, so Services
 * can gather on one that is still being made. A Service that is moving holds two.
 */
export class PortMapper {
  readonly #tenancies = new Map<string, Tenancy>();
  readonly #held = new Map<string, Set<string>>();

  services(): string[] {
    return [...this.#held.keys()];
  }

  /** Oldest first. */
  addressesOf(key: string): string[] {
    return [...(this.#held.get(key) ?? [])];
  }

  holdersOf(handle: string): string[] {
    return [...(this.#tenancies.get(handle)?.holders.keys() ?? [])];
  }

  /** What the Service has on that address. */
  share(key: string, handle: string): Want | undefined {
    return this.#tenancies.get(handle)?.holders.get(key);
  }

  /**
   * Where the Service belongs, or undefined if it needs a new address. It stays where it is if it can, so in a conflict
   * it is the Service that changed which moves. An address that works beats one that is still being made.
   */
  choose(want: Want, { established, suits }: Judge): string | undefined {
    const held = this.addressesOf(want.key).filter((handle) => this.#isFree(handle, want));
    const unchanged = held.filter((handle) => {
      const share = this.share(want.key, handle);
      return share?.scope === want.scope && (askAlike(share.terms, want.terms) || suits(handle));
    });
    const rescoped = held.filter((handle) => this.admits(handle, want) && suits(handle));
    // A Service gives up an address of its own to be with the others of a group that it names.
    const kept =
      unchanged.find(established) ?? (want.terms.group === undefined ? rescoped.find(established) : undefined);
    if (kept !== undefined) return kept;
    const shared = [...this.#tenancies.keys()].filter(
      (handle) => this.admits(handle, want) && suits(handle) && !held.includes(handle),
    );
    return shared.find(established) ?? unchanged[0] ?? shared[0] ?? rescoped[0];
  }

  /** Whether the Service could join those who are on the address. */
  admits(handle: string, want: Want): boolean {
    if (!this.#isFree(handle, want)) return false;
    for (const { key, scope } of this.#tenancies.get(handle)?.holders.values() ?? []) {
      if (key !== want.key && scope !== want.scope) return false;
    }
    return true;
  }

  /** Replaces what the Service has on the address. Listeners that another Service has are left out. */
  hold(handle: string, want: Want): void {
    const tenancy: Tenancy = this.#tenancies.get(handle) ?? { holders: new Map(), taken: new Map() };
    for (const listener of tenancy.holders.get(want.key)?.listeners ?? []) tenancy.taken.delete(listener);
    const listeners = want.listeners.filter((listener) => !tenancy.taken.has(listener));
    for (const listener of listeners) tenancy.taken.set(listener, want.key);
    tenancy.holders.set(want.key, { ...want, listeners });
    this.#tenancies.set(handle, tenancy);
    this.#held.set(want.key, (this.#held.get(want.key) ?? new Set<string>()).add(handle));
  }

  drop(key: string, handle: string): void {
    const tenancy = this.#tenancies.get(handle);
    for (const listener of tenancy?.holders.get(key)?.listeners ?? []) tenancy?.taken.delete(listener);
    tenancy?.holders.delete(key);
    if (tenancy?.holders.size === 0) this.#tenancies.delete(handle);
    const held = this.#held.get(key);
    held?.delete(handle);
    if (held?.size === 0) this.#held.delete(key);
  }

  #isFree(handle: string, { key, listeners }: Want): boolean {
    const taken = this.#tenancies.get(handle)?.taken;
    return listeners.every((listener) => (taken?.get(listener) ?? key) === key);
  }
}

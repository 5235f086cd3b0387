import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { L3Port } from "../../cloudprovider/l3ports.ts";
import type { Handover } from "../../cloudprovider/loadbalancer.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import type { Environment } from "../../runtime/environment.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { Snapshot } from "../../runtime/snapshot.ts";
import { type Address, type Kind, publicAddress } from "./address.ts";
import { Listing } from "./listing.ts";
import { AddressPairs, type PairsOptions } from "./pairs.ts";
import { planFor } from "./plans.ts";

/** An address that is `idle` is neither repaired nor deleted. */
export type Demand = "needed" | "idle" | "unused";

export interface PoolOptions extends PairsOptions {
  readonly demand: (handle: string) => Demand;
  /** Called when `state` would give another answer. */
  readonly onChange: (handle: string) => void;
}

export interface AddressState {
  readonly handle: string;
  readonly kind: Kind;
  readonly port?: L3Port | undefined;
  /** What clients connect to. Undefined while the address is not whole. */
  readonly public?: string | undefined;
  /** What they connect to, or last did. Undefined if it has never been whole. */
  readonly known?: string | undefined;
  /** It is only for Services that ask for it: it is a user's own, or may turn out not to be had. */
  readonly reserved: boolean;
  /** What keeps it off the gateways' ports. Undefined until that has been tried. */
  readonly pairProblems?: readonly string[] | undefined;
  /** Why the last attempt to make or remove it failed. */
  readonly failure?: Error | undefined;
}

interface Entry {
  readonly address: Address;
  /** When berth last learned something of it. An older listing is no news. */
  knownAt: number;
  /** The cloud may hold something for it that berth has not seen, such as a write whose reply was lost. */
  unsure: boolean;
  /** The port address that the gateways' ports were last told to admit, or to drop. */
  paired?: { readonly address: string; readonly allowed: boolean };
  failure?: Error | undefined;
}

const WORKERS = 8;

/**
 * Keeps the cloud's ports and floating IPs in step with the addresses in use: makes, repairs and deletes them. Only an
 * address's own reconcile changes it, so a repair or a sweep never races with its creation.
 */
export class AddressPool {
  readonly #options: PoolOptions;
  readonly #env: Environment;
  readonly #entries = new Map<string, Entry>();
  readonly #listings: Snapshot<Listing>;
  readonly #pairs: AddressPairs;
  readonly #loop: ReconcileLoop;

  constructor(options: PoolOptions, env: Environment) {
    this.#options = options;
    this.#env = env;
    this.#pairs = new AddressPairs(options, env);
    this.#listings = new Snapshot(env.clock, (signal) => {
      const known = [...this.#entries.values()].flatMap(({ address }) => address.port?.id ?? []);
      return Listing.take(options.cloud, known, env.clock.monotonic(), signal);
    });
    const reconcile = patiently((handle, signal) => this.#reconcile(handle, signal));
    this.#loop = new ReconcileLoop({ name: "gateway-address", workers: WORKERS, reconcile }, env);
  }

  /** Deletes whatever is owned and unused, so call it only once every mapping is restored. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#loop.run(signal), this.#pairs.run(signal)]);
  }

  /** In place of `run`: does what is due now, for one address after another. A failure shows in its address's state. */
  async settle(signal: AbortSignal, onLooked: (handle: string) => void): Promise<void> {
    const lookAtAll = async (): Promise<void> => {
      for (const handle of this.#entries.keys()) {
        await this.#reconcile(handle, signal).catch(() => signal.throwIfAborted());
        onLooked(handle);
      }
    };
    await lookAtAll();
    await this.#pairs.settle(signal);
    // An address is removed only once its pairs are.
    await lookAtAll();
  }

  list(signal: AbortSignal): Promise<Listing> {
    return this.#listings.get(0, signal);
  }

  /** Takes in addresses found in the listing, and has the rest of it collected and every difference repaired. */
  absorb(listing: Listing, found: readonly Address[] = []): void {
    const add = (address: Address): void => {
      if (!this.#entries.has(address.handle))
        this.#entries.set(address.handle, { address, knownAt: listing.began, unsure: false });
    };
    for (const address of found) add(address);
    for (const stray of listing.strays([...this.#entries.values()].map(({ address }) => address))) add(stray);
    for (const handle of this.#entries.keys()) this.review(handle);
    this.#pairs.check();
  }

  /** Begins a new address, which the caller must put to use at once. */
  open(kind: Kind, preferred?: string): string {
    const handle = randomUUID();
    const unsure = kind.floating && kind.requested !== undefined;
    this.#entries.set(handle, { address: { handle, kind, preferred }, knownAt: this.#env.clock.monotonic(), unsure });
    this.review(handle);
    return handle;
  }

  /** Has the address looked at soon, as when it may have fallen out of use. */
  review(handle: string): void {
    this.#loop.add(handle);
  }

  /** Says whether the address's floating IP is to outlive it. */
  setKeep(handle: string, keep: boolean): void {
    const address = this.#entries.get(handle)?.address;
    if (!address || address.keep === keep) return;
    address.keep = keep;
    this.review(handle);
  }

  /** Says which floating IP the address is to take from another back end, if any. */
  expect(handle: string, handover: Handover | undefined): void {
    const address = this.#entries.get(handle)?.address;
    if (!address || isDeepStrictEqual(address.incoming?.handover, handover)) return;
    if (handover && publicAddress(address) === handover.address) return;
    address.incoming = handover && { handover, due: false };
    this.review(handle);
  }

  /** Has the floating IP that the address expects taken now. */
  claim(handle: string): void {
    const address = this.#entries.get(handle)?.address;
    if (address?.incoming?.due !== false) return;
    address.incoming = { ...address.incoming, due: true };
    this.review(handle);
  }

  /** Has the address's floating IP looked for afresh, since another back end may have taken it. */
  doubt(handle: string): void {
    const entry = this.#entries.get(handle);
    if (!entry?.address.floatingIP) return;
    Object.assign(entry, { unsure: true, knownAt: this.#env.clock.monotonic() });
    entry.address.floatingIP = undefined;
    this.review(handle);
  }

  /** Undefined once the address is gone. */
  state(handle: string): AddressState | undefined {
    const entry = this.#entries.get(handle);
    return entry && this.#stateOf(entry);
  }

  states(): AddressState[] {
    return [...this.#entries.values()].map((entry) => this.#stateOf(entry));
  }

  #stateOf({ address, failure }: Entry): AddressState {
    const { handle, kind, port, floatingIP, published } = address;
    const whole = publicAddress(address);
    const known = whole ?? published;
    const isUsers = floatingIP !== undefined && floatingIP.ownership !== "owned";
    return {
      handle,
      // A floating IP that someone put on an internal address makes that public, and no place for internal Services.
      kind: floatingIP ? { ...kind, floating: true, network: floatingIP.networkID } : kind,
      port,
      public: whole,
      known,
      reserved: address.incoming !== undefined || (kind.requested !== undefined && (known === undefined || isUsers)),
      pairProblems: port && this.#pairs.problems(port.address),
      failure,
    };
  }

  async #reconcile(handle: string, signal: AbortSignal): Promise<Outcome> {
    const entry = this.#entries.get(handle);
    if (!entry) return done;
    const before = this.#stateOf(entry);
    try {
      await this.#observe(entry, signal);
      const demand = this.#options.demand(handle);
      if (demand === "needed") await this.#provision(entry, signal);
      if (demand === "unused") await this.#remove(entry, signal);
      entry.failure = undefined;
      return done;
    } catch (error) {
      entry.failure = error instanceof Error ? error : new Error(String(error));
      throw error;
    } finally {
      const after = this.state(handle);
      const same = after && after.port?.id === before.port?.id && after.public === before.public;
      if (!same || after.failure !== before.failure) this.#options.onChange(handle);
    }
  }

  async #observe(entry: Entry, signal: AbortSignal): Promise<void> {
    const ageMs = this.#env.clock.monotonic() - entry.knownAt;
    const listing = entry.unsure ? await this.#listings.get(ageMs, signal) : this.#listings.peek(ageMs);
    if (!listing) return;
    Object.assign(entry.address, listing.resourcesOf(entry.address));
    entry.knownAt = listing.began;
    entry.unsure = false;
  }

  async #provision(entry: Entry, signal: AbortSignal): Promise<void> {
    try {
      await this.#execute("provision", entry, signal);
    } finally {
      entry.address.published = publicAddress(entry.address) ?? entry.address.published;
      this.#pair(entry, true);
    }
  }

  async #remove(entry: Entry, signal: AbortSignal): Promise<void> {
    // Once the port is gone, nothing would tell a new leader whose pair that was.
    this.#pair(entry, false);
    if (entry.paired && this.#pairs.isWithdrawing(entry.paired.address)) return;
    await this.#execute("remove", entry, signal);
    this.#entries.delete(entry.address.handle);
    // What this has freed may be what another lacks.
    const refused = [...this.#entries.values()].find(({ failure }) => failure instanceof RefusedError);
    if (refused) this.review(refused.address.handle);
  }

  #pair(entry: Entry, allowed: boolean): void {
    const { handle, port } = entry.address;
    const { paired } = entry;
    const address = port?.address ?? paired?.address;
    if (address === undefined || (paired?.address === address && paired.allowed === allowed)) return;
    entry.paired = { address, allowed };
    if (paired && paired.address !== address) this.#withdraw(paired.address, () => {});
    if (allowed) this.#pairs.set(address, true, () => this.#options.onChange(handle));
    else this.#withdraw(address, () => this.review(handle));
  }

  /** The cloud may have given the address of a port that vanished to another, which still needs the pair. */
  #withdraw(address: string, onNews: () => void): void {
    const needed = [...this.#entries.values()].some(({ paired }) => paired?.allowed && paired.address === address);
    if (!needed) this.#pairs.set(address, false, onNews);
  }

  async #execute(goal: "provision" | "remove", entry: Entry, signal: AbortSignal): Promise<void> {
    const plan = planFor(goal, entry.address, { cloud: this.#options.cloud, log: this.#env.log });
    if (!plan) return;
    entry.unsure = true;
    try {
      await this.#options.executor.execute(plan, signal);
      entry.unsure = false;
    } finally {
      entry.knownAt = this.#env.clock.monotonic();
    }
  }
}

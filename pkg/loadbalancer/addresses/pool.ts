import { randomUUID } from "node:crypto";
import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { L3Port } from "../../cloudprovider/l3ports.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { PlanExecutor } from "../../runtime/executor.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import { Snapshot } from "../../runtime/snapshot.ts";
import { type Address, Listing } from "./listing.ts";
import { provisionPlan, publicAddress, removalPlan, type Supplier } from "./plans.ts";

export interface PoolOptions extends Omit<Supplier, "log"> {
  readonly executor: PlanExecutor;
  /** An address that is `kept` is neither repaired nor deleted. */
  readonly demand: (handle: string) => "needed" | "kept" | "unused";
  /** Called when `state` would give another answer. */
  readonly onChange: (handle: string) => void;
}

export interface AddressState {
  readonly port?: L3Port | undefined;
  /** What clients connect to. Undefined while the address is not whole. */
  readonly public?: string | undefined;
  readonly floating: boolean;
  /** It has been whole at some time. */
  readonly established: boolean;
  /** Why the last attempt to make or remove it failed. */
  readonly failure?: Error | undefined;
}

interface Entry {
  readonly address: Address;
  /** When berth last learned something of it. An older listing is no news. */
  knownAt: number;
  /** The last write failed, and may have landed all the same. */
  unsure: boolean;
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
  readonly #loop: ReconcileLoop;

  constructor(options: PoolOptions, env: Environment) {
    this.#options = options;
    this.#env = env;
    this.#listings = new Snapshot(env.clock, (signal) => {
      const known = [...this.#entries.values()].flatMap(({ address }) => address.port?.id ?? []);
      return Listing.take(options.cloud, known, env.clock.monotonic(), signal);
    });
    const reconcile = (handle: string, signal: AbortSignal) => this.#reconcile(handle, signal);
    this.#loop = new ReconcileLoop({ name: "gateway-address", workers: WORKERS, reconcile }, env);
  }

  /** Deletes whatever is owned and unused, so call it only once every mapping is restored. */
  run(signal: AbortSignal): Promise<void> {
    return this.#loop.run(signal);
  }

  list(signal: AbortSignal): Promise<Listing> {
    return this.#listings.get(0, signal);
  }

  /** Takes in addresses found in the listing, and has the rest of it collected and every difference repaired. */
  absorb(listing: Listing, found: readonly Address[] = []): void {
    for (const address of found) this.#add(address, listing.began);
    const known = [...this.#entries.values()].map(({ address }) => address);
    for (const stray of listing.strays(known)) if (!this.#entries.has(stray.handle)) this.#add(stray, listing.began);
    for (const handle of this.#entries.keys()) this.#loop.add(handle);
  }

  /** Begins a new address, which the caller must put to use at once. */
  open(floating: boolean): string {
    const handle = randomUUID();
    this.#add({ handle, floating }, this.#env.clock.monotonic());
    this.#loop.add(handle);
    return handle;
  }

  /** Has the address looked at soon, as when it may have fallen out of use. */
  review(handle: string): void {
    this.#loop.add(handle);
  }

  /** Undefined once the address is gone. */
  state(handle: string): AddressState | undefined {
    const entry = this.#entries.get(handle);
    if (!entry) return undefined;
    const { address, failure } = entry;
    const established = address.published !== undefined;
    return { port: address.port, public: publicAddress(address), floating: address.floating, established, failure };
  }

  #add(address: Address, knownAt: number): void {
    this.#entries.set(address.handle, { address, knownAt, unsure: false });
  }

  async #reconcile(handle: string, signal: AbortSignal): Promise<Outcome> {
    const entry = this.#entries.get(handle);
    if (!entry) return done;
    const before = this.state(handle);
    try {
      await this.#observe(entry, signal);
      await this.#converge(entry, signal);
      entry.failure = undefined;
      return done;
    } catch (error) {
      entry.failure = error instanceof Error ? error : new Error(String(error));
      if (error instanceof RetryLaterError) return wait(error.afterMs, error.message);
      throw error;
    } finally {
      const after = this.state(handle);
      const same = after && after.port?.id === before?.port?.id && after.public === before?.public;
      if (!same || after.failure !== before?.failure) this.#options.onChange(handle);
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

  async #converge(entry: Entry, signal: AbortSignal): Promise<void> {
    const { address } = entry;
    const { executor } = this.#options;
    const demand = this.#options.demand(address.handle);
    if (demand === "kept") return;
    const wanted = demand === "needed";
    const plan = (wanted ? provisionPlan : removalPlan)(address, { ...this.#options, log: this.#env.log });
    if (plan.steps.length > 0) {
      entry.unsure = true;
      try {
        await executor.execute(plan, signal);
        entry.unsure = false;
      } finally {
        entry.knownAt = this.#env.clock.monotonic();
      }
    }
    if (wanted) address.published = publicAddress(address) ?? address.published;
    else this.#entries.delete(address.handle);
  }
}

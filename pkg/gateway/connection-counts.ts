import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";
import { frontendName, type Table } from "../wire/table.ts";
import { type Change, replacedBy } from "./dataplane.ts";
import type { Counted } from "./nftables/listings.ts";

/** Anyone may ask for the metrics, and a reading costs as much as the table has ports. */
const FRESH_MS = 5000;

interface Counter {
  service: string;
  /** What the kernel said last. */
  seen: number;
  /** How many readings had begun when the kernel's counter started from zero. Those may show its predecessor. */
  since: number;
}

/** Adds up the kernel's counters by Service, into totals that never fall while the Service is in the table. */
export class ConnectionCounts {
  readonly #read: () => Promise<readonly Counted[]>;
  readonly #env: Environment;
  readonly #counters = new Map<string, Counter>();
  readonly #totals = new Map<string, number>();
  #readings = 0;
  #reading: Promise<void> | undefined;
  #freshUntil = -Infinity;

  constructor(read: () => Promise<readonly Counted[]>, env: Environment) {
    this.#read = read;
    this.#env = env;
  }

  /** Call when the change to the table is in force. */
  follow(table: Table, change: Change): void {
    const gone = new Set(replacedBy(change, table).map(frontendName));
    for (const [service, frontends] of change.services) {
      if (frontends.length === 0) this.#totals.delete(service);
      else this.#totals.set(service, this.#totals.get(service) ?? 0);
      for (const name of frontends.map(frontendName)) {
        gone.delete(name);
        const counter = this.#counters.get(name);
        if (counter) counter.service = service;
        else this.#counters.set(name, { service, seen: 0, since: this.#readings });
      }
    }
    for (const name of gone) this.#counters.delete(name);
  }

  /** Call when the kernel's counters have all started again from zero. */
  restart(): void {
    for (const counter of this.#counters.values()) Object.assign(counter, { seen: 0, since: this.#readings });
  }

  /** By Service. Never rejects: when the counters cannot be read, the totals stand still. */
  async totals(): Promise<ReadonlyMap<string, number>> {
    if (this.#counters.size > 0 && this.#env.clock.monotonic() >= this.#freshUntil) this.#reading ??= this.#refresh();
    await this.#reading;
    return this.#totals;
  }

  async #refresh(): Promise<void> {
    const reading = ++this.#readings;
    const counted = await this.#read().catch((error: unknown) => {
      this.#env.log.warn("Cannot read the connection counters", { error: describeError(error) });
      return [];
    });
    for (const [name, count] of counted) {
      const counter = this.#counters.get(name);
      if (!counter || counter.since >= reading) continue;
      const { service, seen } = counter;
      this.#totals.set(service, (this.#totals.get(service) ?? 0) + Math.max(0, count - seen));
      counter.seen = count;
    }
    this.#freshUntil = this.#env.clock.monotonic() + FRESH_MS;
    this.#reading = undefined;
  }
}

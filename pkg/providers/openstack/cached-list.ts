import type { Clock } from "../../runtime/clock.ts";
import { Snapshot } from "../../runtime/snapshot.ts";

/** A list that many passes read. It shows berth's own writes at once, and anyone else's after `refresh`. */
export class CachedList<T extends { readonly id: string }> {
  readonly #reads: Snapshot<void>;
  #items = new Map<string, T>();
  /** What was written since the last read began, which that read may have missed. Undefined: deleted. */
  #written = new Map<string, T | undefined>();
  #doubts = 1;
  #doubtsSettled = 0;

  constructor(clock: Clock, list: (signal: AbortSignal) => Promise<readonly T[]>) {
    this.#reads = new Snapshot(clock, async (signal) => {
      const doubts = this.#doubts;
      this.#written = new Map();
      const found = await list(signal);
      this.#items = new Map(found.map((item) => [item.id, item]));
      for (const [id, item] of this.#written) this.#show(id, item);
      this.#doubtsSettled = doubts;
    });
  }

  /** Costs a call only the first time, and after a write whose outcome is unknown. */
  async all(signal: AbortSignal): Promise<readonly T[]> {
    if (this.#doubts === this.#doubtsSettled) return [...this.#items.values()];
    const doubts = this.#doubts;
    // Those who start together share the first read.
    await this.#reads.get(Infinity, signal);
    return this.#doubtsSettled >= doubts ? [...this.#items.values()] : this.refresh(signal);
  }

  /** The list from a read that begins after this call. */
  async refresh(signal: AbortSignal): Promise<readonly T[]> {
    await this.#reads.get(0, signal);
    return [...this.#items.values()];
  }

  /** As last seen. */
  peek(id: string): T | undefined {
    return this.#items.get(id);
  }

  /** Makes the next reader list again. */
  doubt(): void {
    this.#doubts++;
  }

  /** Takes in the answer to a create or an update. */
  async put(call: Promise<T>): Promise<T> {
    const item = await this.#outcome(call);
    this.set(item);
    return item;
  }

  /** Takes in what berth knows an item to be now. */
  set(item: T): void {
    this.#record(item.id, item);
  }

  /** Takes in a delete. */
  async drop(id: string, call: Promise<void>): Promise<void> {
    await this.#outcome(call);
    this.#record(id, undefined);
  }

  async #outcome<R>(call: Promise<R>): Promise<R> {
    try {
      return await call;
    } catch (error) {
      // It may have been carried out, or was refused because the list is behind.
      this.doubt();
      throw error;
    }
  }

  #record(id: string, item: T | undefined): void {
    this.#written.set(id, item);
    this.#show(id, item);
  }

  #show(id: string, item: T | undefined): void {
    if (item) this.#items.set(id, item);
    else this.#items.delete(id);
  }
}

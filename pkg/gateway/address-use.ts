import type { Table } from "../wire/table.ts";
import { type Change, replacedBy } from "./dataplane.ts";

/** The Service addresses that a change brings and takes away. */
export interface AddressChange {
  readonly added: readonly string[];
  readonly removed: readonly string[];
  /** Call once the change is in force. */
  commit(): void;
}

/** How many frontends use each address, so that finding out whether one has gone takes no look at the whole table. */
export class AddressUse {
  readonly #counts = new Map<string, number>();

  constructor(table?: Table) {
    for (const frontends of table?.services.values() ?? []) {
      for (const { address } of frontends) this.#counts.set(address, (this.#counts.get(address) ?? 0) + 1);
    }
  }

  plan(table: Table, change: Change): AddressChange {
    const next = new Map<string, number>();
    const step = (address: string, by: number) =>
      next.set(address, (next.get(address) ?? this.#counts.get(address) ?? 0) + by);
    for (const { address } of replacedBy(change, table)) step(address, -1);
    for (const { address } of [...change.services.values()].flat()) step(address, 1);
    const touched = [...next.keys()];
    const removed = touched.filter((address) => next.get(address) === 0);
    return {
      added: touched.filter((address) => !this.#counts.has(address)),
      removed,
      commit: () => {
        for (const [address, count] of next) this.#counts.set(address, count);
        for (const address of removed) this.#counts.delete(address);
      },
    };
  }
}

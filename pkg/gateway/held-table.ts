import { isDeepStrictEqual } from "node:util";
import { Refusal, type Update } from "../wire/messages.ts";
import { type Frontend, frontendName, type Table } from "../wire/table.ts";
import { type Change, copyOf, makeChange } from "./dataplane.ts";

/** The gateway's table, indexed so that checking and making a change cost only as much as the change. */
export class HeldTable implements Table {
  nodes: readonly string[] = [];
  readonly services = new Map<string, readonly Frontend[]>();
  readonly #owners = new Map<string, string>();

  get frontendCount(): number {
    return this.#owners.size;
  }

  /** What the update would change, without changing it. Throws Refusal if two Services would share a port. */
  plan(update: Update): Change {
    const services = new Map<string, readonly Frontend[]>();
    if (update.kind === "full") for (const key of this.services.keys()) services.set(key, []);
    for (const { key, frontends } of update.services) {
      if (isDeepStrictEqual(frontends, this.services.get(key) ?? [])) services.delete(key);
      else services.set(key, frontends);
    }

    const claimed = new Map<string, string>();
    for (const [key, frontends] of services) {
      for (const name of frontends.map(frontendName)) {
        const owner = this.#owners.get(name);
        const rival = owner === undefined || services.has(owner) ? claimed.get(name) : owner;
        if (rival !== undefined) throw new Refusal("malformed", `${key} and ${rival} both use ${name}`);
        claimed.set(name, key);
      }
    }
    return { nodes: isDeepStrictEqual(update.nodes, this.nodes) ? undefined : update.nodes, services };
  }

  /** A copy of the table as it would be after the change. */
  preview(change: Change): Table {
    const copy = copyOf(this);
    makeChange(copy, change);
    return copy;
  }

  commit(change: Change): void {
    for (const key of change.services.keys()) {
      for (const frontend of this.services.get(key) ?? []) this.#owners.delete(frontendName(frontend));
    }
    for (const [key, frontends] of change.services) {
      for (const frontend of frontends) this.#owners.set(frontendName(frontend), key);
    }
    makeChange(this, change);
  }
}

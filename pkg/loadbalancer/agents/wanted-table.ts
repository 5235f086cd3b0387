import { isDeepStrictEqual } from "node:util";
import { canonicalAddress } from "../../net/address.ts";
import { describeIssues, serviceSchema } from "../../wire/messages.ts";
import { type Frontend, frontendName, type Table } from "../../wire/table.ts";

/**
 * The table that the gateways should hold. A gateway refuses a request whole, so what it would refuse is kept out
 * here, where it harms only its own Service.
 */
export class WantedTable implements Table {
  nodes: readonly string[] = [];
  readonly services = new Map<string, readonly Frontend[]>();
  /** The last valid frontends of each Service, including any that another Service holds. */
  readonly #asked = new Map<string, readonly Frontend[]>();
  /** The Services that ask for each frontend. The first holds it. */
  readonly #claims = new Map<string, readonly string[]>();
  readonly #invalid = new Map<string, string>();
  readonly #taken = new Map<string, string>();

  /** Why the table does not hold the Service as it was last set. */
  problem(key: string): string | undefined {
    return this.#invalid.get(key) ?? this.#taken.get(key);
  }

  /** Returns whether the nodes changed. What is no address is left out. */
  setNodes(addresses: readonly string[]): boolean {
    const nodes = [...new Set(addresses.flatMap((address) => canonicalAddress(address) ?? []))].sort();
    if (isDeepStrictEqual(nodes, this.nodes)) return false;
    this.nodes = nodes;
    return true;
  }

  /** Returns the keys whose entries changed. Invalid frontends leave the Service's last valid ones in place. */
  setService(key: string, frontends: readonly Frontend[]): string[] {
    const parsed = serviceSchema.safeParse({ key, frontends });
    if (!parsed.success && frontends.length > 0) {
      this.#invalid.set(key, `the gateways cannot take this Service: ${describeIssues(parsed.error)}`);
      return [];
    }
    this.#invalid.delete(key);
    const asked = parsed.data?.frontends ?? [];
    const before = new Set(this.#asked.get(key)?.map(frontendName));
    const after = new Set(asked.map(frontendName));
    put(this.#asked, key, asked);

    const affected = new Set([key]);
    for (const name of before) {
      if (after.has(name)) continue;
      const others = this.#claims.get(name)?.filter((claimant) => claimant !== key) ?? [];
      put(this.#claims, name, others);
      for (const other of others) affected.add(other);
    }
    for (const name of after) if (!before.has(name)) put(this.#claims, name, [...(this.#claims.get(name) ?? []), key]);
    return [...affected].filter((one) => this.#publish(one));
  }

  #publish(key: string): boolean {
    this.#taken.delete(key);
    const held: Frontend[] = [];
    for (const frontend of this.#asked.get(key) ?? []) {
      const holder = this.#claims.get(frontendName(frontend))?.[0];
      if (holder === key) held.push(frontend);
      else this.#taken.set(key, `${frontendName(frontend)} is in use by ${holder}`);
    }
    if (isDeepStrictEqual(held, this.services.get(key) ?? [])) return false;
    put(this.services, key, held);
    return true;
  }
}

function put<T>(lists: Map<string, readonly T[]>, key: string, list: readonly T[]): void {
  if (list.length > 0) lists.set(key, list);
  else lists.delete(key);
}

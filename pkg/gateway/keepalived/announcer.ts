import type { Failover } from "../../config/agent.ts";
import { describeError, type Logger } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Frontend, Table } from "../../wire/table.ts";
import { type Change, type DataPlane, replacedBy, writeServices } from "../dataplane.ts";
import { Keepalived } from "./keepalived.ts";

type Step = () => Promise<void>;

/** Gives `rules` failover, if that is configured. Throws ConfigError for a setting that this host cannot honour. */
export async function withFailover(
  rules: DataPlane,
  config: Failover | undefined,
  env: Environment,
): Promise<DataPlane> {
  if (!config) return rules;
  const keepalived = new Keepalived(config, env);
  await keepalived.check();
  return new Announcer(rules, keepalived, env.log);
}

/** Announces the table's addresses, each only for as long as its rules are in force. */
class Announcer implements DataPlane {
  readonly #rules: DataPlane;
  readonly #keepalived: Keepalived;
  readonly #log: Logger;
  /** A copy to go back to. Undefined until a table has been put in force. */
  #table: { nodes: Table["nodes"]; readonly services: Map<string, readonly Frontend[]> } | undefined;
  /** How many frontends use each address, so that a change of backends need not look at the whole table. */
  #uses = new Map<string, number>();

  constructor(rules: DataPlane, keepalived: Keepalived, log: Logger) {
    this.#rules = rules;
    this.#keepalived = keepalived;
    this.#log = log;
  }

  async replace(table: Table): Promise<void> {
    const uses = count(new Map(), [...table.services.values()].flat(), 1);
    await this.#move(new Set(uses.keys()), () => this.#rules.replace(table));
    this.#uses = uses;
    this.#table = { nodes: table.nodes, services: new Map(table.services) };
  }

  async update(table: Table, change: Change): Promise<void> {
    const replaced = replacedBy(change, table);
    const shift = count(count(new Map(), replaced, -1), [...change.services.values()].flat(), 1);
    const uses = new Map([...shift].map(([address, by]) => [address, (this.#uses.get(address) ?? 0) + by]));
    const apply = () => this.#rules.update(table, change);
    if ([...uses].every(([address, n]) => n > 0 && this.#uses.has(address))) await apply();
    else await this.#move(new Set([...this.#uses.keys(), ...uses.keys()].filter((key) => uses.get(key) !== 0)), apply);

    for (const [address, n] of uses) {
      if (n > 0) this.#uses.set(address, n);
      else this.#uses.delete(address);
    }
    if (this.#table) writeServices(this.#table.services, change);
    if (this.#table && change.nodes) this.#table.nodes = change.nodes;
  }

  async verify(): Promise<void> {
    await this.#rules.verify();
    await this.#keepalived.verify();
  }

  /** Withdraws, changes the rules, then announces. After a failure it takes the same steps backwards. */
  async #move(next: ReadonlySet<string>, changeRules: Step): Promise<void> {
    const previous = this.#table;
    const before = await this.#keepalived.addresses();
    const kept = new Set([...before].filter((address) => next.has(address)));
    const undo: Step[] = [];
    try {
      if (kept.size < before.size) {
        undo.unshift(() => this.#keepalived.serve(before));
        await this.#keepalived.serve(kept);
      }
      await changeRules();
      // With no table to go back to, the new rules stay, and no address that lacks rules may return.
      if (!previous) undo.length = 0;
      else
        undo.unshift(
          () => this.#keepalived.serve(kept),
          () => this.#rules.replace(previous),
        );
      await this.#keepalived.serve(next);
    } catch (error) {
      for (const step of undo) {
        await step().catch((failure: unknown) =>
          this.#log.error("Cannot roll back", { error: describeError(failure) }),
        );
      }
      throw error;
    }
  }
}

function count(uses: Map<string, number>, frontends: readonly Frontend[], by: 1 | -1): Map<string, number> {
  for (const { address } of frontends) uses.set(address, (uses.get(address) ?? 0) + by);
  return uses;
}

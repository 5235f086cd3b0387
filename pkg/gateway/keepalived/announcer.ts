import type { Failover } from "../../config/agent.ts";
import { describeError, type Logger } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Table } from "../../wire/table.ts";
import { AddressUse } from "../address-use.ts";
import { type Change, copyOf, type DataPlane, makeChange, type OwnTable } from "../dataplane.ts";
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
  #table: OwnTable | undefined;
  #use = new AddressUse();

  constructor(rules: DataPlane, keepalived: Keepalived, log: Logger) {
    this.#rules = rules;
    this.#keepalived = keepalived;
    this.#log = log;
  }

  async replace(table: Table): Promise<void> {
    await this.#move(addressesOf(table), () => this.#rules.replace(table));
    this.#use = new AddressUse(table);
    this.#table = copyOf(table);
  }

  async update(table: Table, change: Change): Promise<void> {
    const shift = this.#use.plan(table, change);
    const changeRules = () => this.#rules.update(table, change);
    if (shift.added.length + shift.removed.length === 0) {
      await changeRules();
    } else {
      const next = new Set([...addressesOf(table), ...shift.added]);
      for (const address of shift.removed) next.delete(address);
      await this.#move(next, changeRules);
    }
    shift.commit();
    if (this.#table) makeChange(this.#table, change);
  }

  isMaster(): boolean {
    return this.#keepalived.isMaster();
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

function addressesOf({ services }: Table): Set<string> {
  return new Set([...services.values()].flat().map(({ address }) => address));
}

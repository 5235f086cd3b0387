import type { BerthAgentConfig } from "../../config/agent.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Table } from "../../wire/table.ts";
import { AddressUse } from "../address-use.ts";
import { runCommand } from "../../runtime/command.ts";
import type { Change, DataPlane } from "../dataplane.ts";
import { needed } from "../needed.ts";
import { type Counted, droppingForwardChains, readCounters } from "./listings.ts";
import { probeScript, replaceScript, updateScript } from "./scripts.ts";
import { DIALECTS, literal } from "./syntax.ts";

type Config = Pick<BerthAgentConfig, "nftables" | "masquerade">;

const FORWARD_RULE = "ct status dnat accept";

/** Forwards with one nftables table of its own. Each change is one run of `nft -f`, and so one transaction. */
export class Nftables implements DataPlane {
  readonly #config: Config;
  readonly #clock: Clock;
  #addresses = new AddressUse();

  constructor(config: Config, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  /** Throws ConfigError unless this host would take berth's rules. Changes nothing. */
  async check(): Promise<void> {
    const { nftables, masquerade } = this.#config;
    const fix = "install nftables, run with CAP_NET_ADMIN, and give the table a name that is no keyword of nft";
    await needed(`nftables: cannot load rules; ${fix}`, () =>
      this.#run(replaceScript(nftables.table, { nodes: [], services: new Map() }, masquerade), "--check"),
    );
  }

  /** A drop in any table is final, so only the host's own chains can let berth's traffic through. */
  async forwardWarnings(): Promise<string[]> {
    const warnings: string[] = [];
    for (const chain of droppingForwardChains(await this.#list("--json", "list", "chains"))) {
      if ((await this.#list("--terse", "list", "chain", ...chain)).includes(FORWARD_RULE)) continue;
      warnings.push(
        `The chain ${chain.join(" ")} drops by default; unless it lets Services' traffic pass in another way, ` +
          `add this rule to it: ${FORWARD_RULE}`,
      );
    }
    return warnings;
  }

  async replace(table: Table): Promise<void> {
    await this.#run(replaceScript(this.#config.nftables.table, table, this.#config.masquerade));
    this.#addresses = new AddressUse(table);
  }

  async update(table: Table, change: Change): Promise<void> {
    const addresses = this.#addresses.plan(table, change);
    const script = updateScript(this.#config.nftables.table, table, change, addresses);
    if (script !== "") await this.#run(script);
    addresses.commit();
  }

  async verify(): Promise<void> {
    await this.#run(probeScript(this.#config.nftables.table));
  }

  /** The frontends that have had connections since they were added or the table was replaced. Safe at any time. */
  async connections(): Promise<Counted[]> {
    const table = literal.table(this.#config.nftables.table);
    const listings = Object.values(DIALECTS).map(({ n }) => `list set ${table} counted${n}`);
    let text = "";
    // One set a run: given two, nft would fetch the elements of all.
    for (const listing of listings) text += await this.#list("--numeric", ...listing.split(" "));
    return readCounters(text);
  }

  #run(input: string, ...options: string[]): Promise<string> {
    return runCommand([...this.#config.nftables.command, ...options, "-f", "-"], this.#clock, { input });
  }

  #list(...words: string[]): Promise<string> {
    return runCommand([...this.#config.nftables.command, ...words], this.#clock, { capture: true });
  }
}

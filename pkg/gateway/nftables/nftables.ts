import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { BerthAgentConfig } from "../../config/agent.ts";
import { ConfigError } from "../../config/error.ts";
import { describeError } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { withDeadline } from "../../runtime/signals.ts";
import type { Table } from "../../wire/table.ts";
import type { Change, DataPlane } from "../dataplane.ts";
import { probeScript, replaceScript, updateScript } from "./scripts.ts";

const DEADLINE_MS = 45_000;

/** Forwards with one nftables table of its own. Each call is one run of `nft -f`, and so one transaction. */
export class Nftables implements DataPlane {
  readonly #config: BerthAgentConfig["nftables"];
  readonly #clock: Clock;

  constructor(config: BerthAgentConfig["nftables"], clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  /** Throws ConfigError unless this host would take berth's rules. Changes nothing. */
  async check(): Promise<void> {
    try {
      await this.#run(replaceScript(this.#config.table, { nodes: [], services: new Map() }), "--check");
    } catch (error) {
      const fix = "install nftables, run with CAP_NET_ADMIN, and give the table a name that is no keyword of nft";
      throw new ConfigError([`nftables: cannot load rules; ${fix} (${describeError(error)})`]);
    }
  }

  async replace(table: Table): Promise<void> {
    await this.#run(replaceScript(this.#config.table, table));
  }

  async update(table: Table, change: Change): Promise<void> {
    const script = updateScript(this.#config.table, table, change);
    if (script !== "") await this.#run(script);
  }

  async verify(): Promise<void> {
    await this.#run(probeScript(this.#config.table));
  }

  #run(script: string, ...options: string[]): Promise<void> {
    const [program, ...args] = this.#config.command;
    // Only the deadline ends a run: shutting down waits for it, so that the saved table is the one in force.
    return withDeadline(
      { clock: this.#clock, ms: DEADLINE_MS, what: program },
      new AbortController().signal,
      async (signal) => {
        const child = spawn(program, [...args, ...options, "-f", "-"], {
          stdio: ["pipe", "ignore", "pipe"],
          signal,
          killSignal: "SIGKILL",
        });
        // A program that leaves early breaks the pipe, and its own words say more than that.
        child.stdin.on("error", () => {}).end(script);
        const [complaint] = await Promise.all([text(child.stderr), once(child, "close")]);
        if (child.exitCode === 0) return;
        const firstLine = complaint.trim().split("\n", 1).join().slice(0, 300);
        throw new Error(`${program} failed (${child.exitCode ?? child.signalCode}): ${firstLine}`);
      },
    );
  }
}

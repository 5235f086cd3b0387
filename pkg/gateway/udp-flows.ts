import type { Command } from "../config/agent.ts";
import { type Family, familyOf } from "../net/address.ts";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import type { Backends, Table } from "../wire/table.ts";
import { CommandError, runCommand } from "../runtime/command.ts";
import { type Change, replacedBy } from "./dataplane.ts";

const MIN_REST_MS = 200;
const RETRY_MS = 5000;
/** A flow's destination as the client named it, and then the source of its replies. */
const FLOW = / dst=([\da-f.:]+) sport=\d+ dport=(\d+) .*?src=([\da-f.:]+) dst=\S+ sport=(\d+) /g;

/**
 * A UDP flow keeps its backend for as long as the client keeps sending, so those that lead anywhere but to a backend
 * in rotation are deleted from conntrack. That scans all flows, so no request waits for it and bursts share one sweep.
 */
export class UDPFlows {
  readonly #command: Command;
  readonly #env: Environment;
  readonly #closing = new AbortController();
  /** By "address port". */
  readonly #frontends = new Map<string, Backends>();
  #nodes: ReadonlySet<string> = new Set();
  /** The frontends, present or gone, that may have stale flows. */
  #suspects = new Set<string>();
  #sweeping: Promise<void> | undefined;

  constructor(command: Command, env: Environment) {
    this.#command = command;
    this.#env = env;
  }

  async warnings(): Promise<string[]> {
    try {
      await this.#run("--count");
      return [];
    } catch (error) {
      const fix = "install conntrack, and run with CAP_NET_ADMIN";
      return [`UDP flows will stay with backends that have gone; ${fix} (${describeError(error)})`];
    }
  }

  /** Call when the change to the table is in force. */
  follow(table: Table, change: Change): void {
    for (const { protocol, address, port } of replacedBy(change, table)) {
      if (protocol !== "UDP") continue;
      this.#frontends.delete(`${address} ${port}`);
      this.#suspects.add(`${address} ${port}`);
    }
    // A new frontend too may have flows, which began before it and were not translated.
    for (const { protocol, address, port, backends } of [...change.services.values()].flat()) {
      if (protocol !== "UDP") continue;
      this.#frontends.set(`${address} ${port}`, backends);
      this.#suspects.add(`${address} ${port}`);
    }
    if (change.nodes) {
      this.#nodes = new Set(change.nodes);
      for (const [name, { kind }] of this.#frontends) if (kind === "nodes") this.#suspects.add(name);
    }
    if (this.#suspects.size > 0 && !this.#closing.signal.aborted) this.#sweeping ??= this.#drain();
  }

  /** The next start looks at every frontend, so nothing that is left undone is lost. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#sweeping;
  }

  async #drain(): Promise<void> {
    const { clock, log } = this.#env;
    const { signal } = this.#closing;
    let reported = false;
    // Even starting a program takes some milliseconds, which the answer to the request should not wait for.
    await pause(clock, 0, signal);
    while (this.#suspects.size > 0 && !signal.aborted) {
      const [suspects, began] = [this.#suspects, clock.monotonic()];
      this.#suspects = new Set();
      try {
        await this.#sweep(suspects);
        await pause(clock, Math.max(MIN_REST_MS, clock.monotonic() - began), signal);
      } catch (error) {
        if (!reported) log.warn("Cannot clear UDP flows to backends that have gone", { error: describeError(error) });
        reported = true;
        for (const name of suspects) this.#suspects.add(name);
        await pause(clock, RETRY_MS, signal);
      }
    }
    this.#sweeping = undefined;
  }

  async #sweep(suspects: ReadonlySet<string>): Promise<void> {
    const addresses = new Set(Array.from(suspects, (name) => name.slice(0, name.indexOf(" "))));
    for (const family of new Set<Family>(Array.from(addresses, familyOf))) {
      const udp = ["--family", family.toLowerCase(), "--proto", "udp"];
      const narrowed = addresses.size === 1 ? ["--orig-dst", ...addresses] : [];
      const listing = await this.#run("--dump", ...udp, ...narrowed);
      const cleared = new Set<string>();
      for (const [, address = "", port = "", backend = "", backendPort = ""] of listing.matchAll(FLOW)) {
        const name = `${address} ${port}`;
        const path = `${name} ${backend} ${backendPort}`;
        if (!suspects.has(name) || cleared.has(path) || this.#leadsTo(name, backend, Number(backendPort))) continue;
        if (this.#closing.signal.aborted) return;
        cleared.add(path);
        const [from, to] = [
          ["--orig-dst", address, "--orig-port-dst", port],
          ["--reply-src", backend, "--reply-port-src", backendPort],
        ];
        await this.#run("--delete", ...udp, ...from, ...to).catch((error: unknown) => {
          // conntrack exits with 1 if the flows have ended meanwhile.
          if (!(error instanceof CommandError && error.exitCode === 1)) throw error;
        });
      }
    }
  }

  #leadsTo(name: string, address: string, port: number): boolean {
    const backends = this.#frontends.get(name);
    if (backends?.kind === "nodes") return backends.port === port && this.#nodes.has(address);
    return backends?.endpoints.some((one) => one.address === address && one.port === port) ?? false;
  }

  #run(...words: string[]): Promise<string> {
    return runCommand([...this.#command, ...words], this.#env.clock, { capture: words[0] === "--dump" });
  }
}

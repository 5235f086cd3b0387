import pLimit from "p-limit";
import type { BerthAgentConfig, HealthChecks } from "../config/agent.ts";
import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";
import type { Frontend, Table } from "../wire/table.ts";
import { ConnectionCounts } from "./connection-counts.ts";
import { type Change, type DataPlane, makeChange, type OwnTable } from "./dataplane.ts";
import { BackendHealth } from "./health/backend-health.ts";
import type { IsDown } from "./health/census.ts";
import { type Probe, prober } from "./health/probe.ts";
import { Nftables } from "./nftables/nftables.ts";
import { registerTrafficMetrics } from "./traffic-metrics.ts";
import { UDPFlows } from "./udp-flows.ts";

interface Parts {
  readonly rules: DataPlane & Pick<Nftables, "connections">;
  readonly flows: Pick<UDPFlows, "follow" | "close">;
  readonly probe: Probe;
}

/** Throws ConfigError unless this host would take berth's rules, and warns of what would keep them from working. */
export async function startForwarder(config: BerthAgentConfig, env: Environment): Promise<Forwarder> {
  const rules = new Nftables(config, env.clock);
  const flows = new UDPFlows(["conntrack"], env);
  await rules.check();
  const firewall = await rules
    .forwardWarnings()
    .catch((error: unknown) => [`Cannot tell whether this host's firewall forwards (${describeError(error)})`]);
  for (const warning of [...firewall, ...(await flows.warnings())]) env.log.warn(warning);
  const { healthChecks } = config;
  return new Forwarder(healthChecks, { rules, flows, probe: prober(env.clock, healthChecks.timeoutMs) }, env);
}

/** Puts a table in force less the backends that are down, and keeps it so as they go and come back. */
export class Forwarder implements DataPlane {
  readonly isDown: IsDown;
  readonly #parts: Parts;
  readonly #health: BackendHealth;
  readonly #counts: ConnectionCounts;
  readonly #inTurn = pLimit(1);
  readonly #wanted: OwnTable = { nodes: [], services: new Map() };
  readonly #inForce: OwnTable = { nodes: [], services: new Map() };
  /** Whose health has changed since their rules were made. */
  #outdated: { nodes: boolean; readonly services: Set<string> } | undefined;
  /** Why a change of rotation failed. The agent learns it from its next call, and replaces the table. */
  #failure: Error | undefined;

  constructor(config: HealthChecks, parts: Parts, env: Environment) {
    this.#parts = parts;
    this.#health = new BackendHealth(config, parts.probe, env, (whose) => this.#outdate(whose));
    this.isDown = config.enabled ? (target) => this.#health.isDown(target) : undefined;
    this.#counts = new ConnectionCounts(() => parts.rules.connections(), env);
    registerTrafficMetrics(env.metrics, this.#counts, this.#health);
  }

  replace(table: Table): Promise<void> {
    return this.#inTurn(async () => {
      const gone = [...this.#wanted.services.keys()].map((key): [string, readonly Frontend[]] => [key, []]);
      const change = { nodes: table.nodes, services: new Map([...gone, ...table.services]) };
      await this.#change(change, async ({ nodes = [], services }) => {
        await this.#parts.rules.replace({ nodes, services });
        this.#counts.restart();
      });
      this.#failure = undefined;
    });
  }

  update(_table: Table, change: Change): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#failure) throw this.#failure;
      await this.#change(change, (rotation) => this.#parts.rules.update(this.#inForce, rotation));
    });
  }

  verify(): Promise<void> {
    return this.#inTurn(() => (this.#failure ? Promise.reject(this.#failure) : this.#parts.rules.verify()));
  }

  /** Stops the checks. The rules stay as they are. */
  async close(): Promise<void> {
    this.#health.stop();
    await this.#inTurn(() => this.#parts.flows.close());
  }

  async #change(change: Change, enforce: (rotation: Change) => Promise<void>): Promise<void> {
    const rotation = this.#health.inRotation(change);
    await enforce(rotation);
    this.#counts.follow(this.#wanted, change);
    this.#health.follow(this.#wanted, change);
    makeChange(this.#wanted, change);
    this.#enforced(rotation);
    // A backend that this change shares with another Service may have changed its state while nft ran.
    if (this.#outdated) this.#outdate([...change.services.keys()]);
  }

  #enforced(rotation: Change): void {
    this.#parts.flows.follow(this.#inForce, rotation);
    makeChange(this.#inForce, rotation);
  }

  #outdate(whose: readonly string[] | "nodes"): void {
    const queued = this.#outdated !== undefined;
    this.#outdated ??= { nodes: false, services: new Set() };
    if (whose === "nodes") this.#outdated.nodes = true;
    else for (const key of whose) this.#outdated.services.add(key);
    if (!queued) void this.#inTurn(() => this.#rotate());
  }

  async #rotate(): Promise<void> {
    const outdated = this.#outdated;
    this.#outdated = undefined;
    if (!outdated || this.#failure) return;
    const { nodes, services } = this.#wanted;
    const rotation = this.#health.inRotation({
      nodes: outdated.nodes ? nodes : undefined,
      services: new Map(Array.from(outdated.services, (key) => [key, services.get(key) ?? []])),
    });
    try {
      await this.#parts.rules.update(this.#inForce, rotation);
      this.#enforced(rotation);
    } catch (error) {
      this.#failure = new Error(`cannot change the backends in rotation: ${describeError(error)}`, { cause: error });
    }
  }
}

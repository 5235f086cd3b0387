import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../../config/config.ts";
import type { Environment } from "../../runtime/environment.ts";
import { whenAborted } from "../../runtime/signals.ts";
import type { Frontend } from "../../wire/table.ts";
import { Connection, type ConnectionConfig } from "./connection.ts";
import { LbaasDialect } from "./lbaas/dialect.ts";
import { Link } from "./link.ts";
import { linkMetrics } from "./metrics.ts";
import { OwnDialect } from "./own-dialect.ts";
import { WantedTable } from "./wanted-table.ts";

export interface Delivery {
  /** How many of the `agents` have accepted. One that accepted and then went silent counts: its rules stay in force. */
  readonly accepted: number;
  readonly agents: number;
  /** Why the others have not, where that is more than a matter of time. */
  readonly problems: readonly string[];
  /** What a ch-k8s-lbaas agent that serves the Service cannot honour. */
  readonly warnings: readonly Notice[];
}

/** Holds the forwarding table and brings every gateway up to date with it, each at its own pace. */
export class Gateways {
  readonly #table = new WantedTable();
  readonly #listeners: ((key: string) => void)[] = [];
  readonly #links: readonly Link[];

  constructor(
    config: ConnectionConfig & Pick<GatewayConfig, "agents" | "lbaasAgents">,
    env: Environment,
    clusterID: string,
  ) {
    const metricsOf = linkMetrics(env);
    const notify = (key: string): void => {
      for (const listener of this.#listeners) listener(key);
    };
    this.#links = config.agents.map(({ url }) => {
      const { clock } = env;
      const connection = new Connection(url, config, clock, env.fence);
      const log = env.log.child({ gateway: url });
      const parts = { table: this.#table, connection, metrics: metricsOf(url), clock, log };
      const own = () => new OwnDialect(parts, clusterID);
      const dialects = config.lbaasAgents ? [own, () => new LbaasDialect(parts)] : [own];
      return new Link({ ...parts, url, dialects, notify });
    });
  }

  /** Undefined removes the Service. Setting what is already set sends nothing. */
  setService(key: string, frontends: readonly Frontend[] | undefined): void {
    const changed = this.#table.setService(key, frontends ?? []);
    for (const link of this.#links) {
      for (const one of changed) link.changed(one);
      link.follow(key);
    }
  }

  setNodes(addresses: readonly string[]): void {
    if (this.#table.setNodes(addresses)) for (const link of this.#links) link.wake();
  }

  /** Whether the key's current frontends, or their removal, have been accepted. */
  delivery(key: string): Delivery {
    const agents = this.#links.length;
    const problem = this.#table.problem(key);
    if (problem !== undefined) return { accepted: 0, agents, problems: [problem], warnings: [] };
    const behind = this.#links.filter((link) => !link.accepted(key));
    const warnings = new Map(this.#links.flatMap((link) => link.warnings(key)).map((one) => [one.message, one]));
    const problems = behind.flatMap((link) => link.problem(key) ?? []);
    return { accepted: agents - behind.length, agents, problems, warnings: [...warnings.values()] };
  }

  /** The listener gets a key when one more gateway accepts it, a push that carries it begins to fail, or its warnings change. */
  onDelivery(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }

  /** Nothing is pushed before this. Call it once the table is whole, since a gateway drops what the table lacks. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([whenAborted(signal), ...this.#links.map((link) => link.run(signal))]);
  }
}

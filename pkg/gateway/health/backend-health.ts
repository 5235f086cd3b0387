import type { HealthChecks } from "../../config/agent.ts";
import { type Family, familyOf } from "../../net/address.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Frontend, Table } from "../../wire/table.ts";
import type { Change } from "../dataplane.ts";
import { Monitor } from "./monitor.ts";
import { NodeCheck } from "./node-check.ts";
import type { Probe } from "./probe.ts";
import { frontendsInRotation, nodesInRotation, questionOf, targetsOf } from "./rotation.ts";

export interface Tally {
  readonly up: number;
  readonly down: number;
}

/** Checks the backends of a table, each once however many Services have it, and says which belong in rotation. */
export class BackendHealth {
  readonly #enabled: boolean;
  readonly #monitor: Monitor;
  readonly #nodeChecks: Readonly<Record<Family, NodeCheck>>;
  /** The keys of the Services that have each endpoint's target. Most have one, which is kept without a list. */
  readonly #users = new Map<string, string | Set<string>>();
  /** By Service, for those that have any. */
  readonly #targetCounts = new Map<string, number>();
  readonly #downTargets = new Map<string, Set<string>>();
  #nodes: ReadonlySet<string> = new Set();

  /** `changed` is told whose rotation may differ now: these Services', or else the nodes'. */
  constructor(config: HealthChecks, probe: Probe, env: Environment, changed: (whose: string[] | "nodes") => void) {
    this.#enabled = config.enabled;
    this.#nodeChecks = { IPv4: new NodeCheck(probe), IPv6: new NodeCheck(probe) };
    this.#monitor = new Monitor({
      ...config,
      clock: env.clock,
      check: async (target, thorough) => {
        const question = questionOf(target);
        if (!question) return this.#nodeChecks[familyOf(target)].check(target, thorough);
        const reply = await probe(question);
        return reply === "unasked" ? undefined : reply === "accepted";
      },
      changed: (target) => {
        const down = this.#monitor.isDown(target);
        const users = this.#usersOf(target);
        const fields = users.length > 0 ? { ...questionOf(target), service: users[0] } : { node: target };
        env.log.info(down ? "A backend is down" : "A backend is up again", fields);
        for (const key of users) this.#mark(key, target, down);
        changed(users.length > 0 ? users : "nodes");
      },
    });
  }

  /** The change as the data plane should get it: in the order of the slots, and without what is down. */
  inRotation({ nodes, services }: Change): Change {
    const downOf = (frontends: readonly Frontend[]) =>
      new Set([...targetsOf(frontends)].filter((target) => this.#monitor.isDown(target)));
    return {
      nodes: nodes && nodesInRotation(nodes, (node) => this.#monitor.isDown(node)),
      services: new Map(Array.from(services, ([key, all]) => [key, frontendsInRotation(all, downOf(all))])),
    };
  }

  /** Starts and stops checks, as the change is made to the table. What stays keeps its state. */
  follow(table: Table, { nodes, services }: Change): void {
    if (!this.#enabled) return;
    const unused = new Set<string>();
    for (const [key, frontends] of services) {
      const previous = table.services.get(key) ?? [];
      this.#countNodePorts(frontends, 1);
      this.#countNodePorts(previous, -1);
      const targets = targetsOf(frontends);
      for (const target of targets) this.#join(key, target, unused);
      for (const target of targetsOf(previous)) if (!targets.has(target)) this.#leave(key, target, unused);
      if (targets.size > 0) this.#targetCounts.set(key, targets.size);
      else this.#targetCounts.delete(key);
    }
    for (const target of unused) this.#monitor.remove(target);
    if (!nodes) return;
    const [before, after] = [this.#nodes, new Set(nodes)];
    for (const node of before) if (!after.has(node)) this.#monitor.remove(node);
    for (const node of after) if (!before.has(node)) this.#monitor.add(node);
    this.#nodes = after;
  }

  isDown(target: string): boolean {
    return this.#monitor.isDown(target);
  }

  get nodeTally(): Tally {
    const down = [...this.#nodes].filter((node) => this.#monitor.isDown(node)).length;
    return { up: this.#nodes.size - down, down };
  }

  /** For each Service that has endpoints which are checked. */
  *serviceTallies(): Generator<[string, Tally]> {
    for (const [key, count] of this.#targetCounts) {
      const down = this.#downTargets.get(key)?.size ?? 0;
      yield [key, { up: count - down, down }];
    }
  }

  stop(): void {
    this.#monitor.stop();
  }

  #countNodePorts(frontends: readonly Frontend[], by: 1 | -1): void {
    for (const { address, protocol, backends } of frontends) {
      if (backends.kind === "nodes" && protocol === "TCP") this.#nodeChecks[familyOf(address)].count(backends.port, by);
    }
  }

  #usersOf(target: string): string[] {
    const users = this.#users.get(target) ?? [];
    return typeof users === "string" ? [users] : [...users];
  }

  #join(key: string, target: string, unused: Set<string>): void {
    const users = this.#users.get(target);
    if (users === undefined) {
      this.#users.set(target, key);
      if (!unused.delete(target)) this.#monitor.add(target);
    } else if (users !== key) {
      this.#users.set(target, (typeof users === "string" ? new Set([users]) : users).add(key));
    }
    if (this.#monitor.isDown(target)) this.#mark(key, target, true);
  }

  #leave(key: string, target: string, unused: Set<string>): void {
    this.#mark(key, target, false);
    const users = this.#users.get(target);
    if (typeof users === "object" && users.delete(key) && users.size > 0) return;
    this.#users.delete(target);
    unused.add(target);
  }

  #mark(key: string, target: string, down: boolean): void {
    const targets = this.#downTargets.get(key) ?? new Set();
    if (down) targets.add(target);
    else targets.delete(target);
    if (targets.size > 0) this.#downTargets.set(key, targets);
    else this.#downTargets.delete(key);
  }
}

import type { Listener, Member, Monitor, Pool } from "../../../openstack/octavia-shapes.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { type Balancer, type Balancers, isPending } from "./balancers.ts";

/** `monitor_port` is undefined while it has not been read. */
export type SeenMember = Pick<Member, "id" | "name" | "address" | "protocol_port"> &
  Partial<Pick<Member, "monitor_port">>;

/** A listener and what hangs from it. */
export interface Branch {
  readonly listener: Listener;
  readonly pool: Pool | undefined;
  readonly monitor: Monitor | undefined;
  readonly members: readonly SeenMember[];
}

export interface Tree {
  readonly branches: readonly Branch[];
  /** Those that no listener uses. */
  readonly loosePools: readonly Pool[];
}

interface Lists {
  readonly at: number;
  /** By load balancer. */
  readonly listeners: ReadonlyMap<string, readonly Listener[]>;
  readonly pools: ReadonlyMap<string, readonly Pool[]>;
  readonly monitors: ReadonlyMap<string, Monitor>;
}

interface Roster {
  readonly at: number;
  readonly members: readonly SeenMember[];
}

function byBalancer<T extends Listener | Pool>(items: readonly T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    for (const { id } of item.loadbalancers) groups.set(id, [...(groups.get(id) ?? []), item]);
  }
  return groups;
}

function sameIDs(some: readonly { readonly id: string }[], others: readonly { readonly id: string }[]): boolean {
  const ids = new Set(some.map(({ id }) => id));
  return ids.size === others.length && others.every(({ id }) => ids.has(id));
}

const isSketch = ({ members }: Pick<Roster, "members">): boolean =>
  members.some(({ monitor_port }) => monitor_port === undefined);

const usesMonitorPorts = (monitor: Monitor | undefined): boolean => monitor?.type === "HTTP";

/**
 * The children of load balancers, from three lists of the whole project. Members can only be read pool by pool, but
 * their address and port never change, so they are read again only when their pool shows other IDs.
 */
export class Trees {
  readonly #cloud: OpenStack;
  readonly #balancers: Pick<Balancers, "peek">;
  readonly #clock: Clock;
  readonly #lists: Snapshot<Lists>;
  /** By pool. */
  readonly #rosters = new Map<string, Roster>();
  /** The load balancers whose listeners, pools or monitors have been written to since they were read. */
  readonly #touched = new Set<string>();
  /** The load balancers whose members have been read before. */
  readonly #visited = new Set<string>();
  readonly #compared = new WeakSet<Balancer>();

  constructor(cloud: OpenStack, balancers: Pick<Balancers, "peek">, clock: Clock) {
    this.#balancers = balancers;
    this.#cloud = cloud;
    this.#clock = clock;
    this.#lists = new Snapshot(clock, (signal) => this.#list(signal));
  }

  /** What is read of a busy load balancer shows a change half-way, and is not kept. */
  async of(balancer: Balancer, signal: AbortSignal): Promise<Tree> {
    const lists = await this.#listsFor(balancer, signal);
    const pools = lists.pools.get(balancer.id) ?? [];
    if (!this.#visited.has(balancer.id) && pools.length > 1 && this.#isIdle(balancer))
      await this.#sketch(balancer, signal);
    this.#visited.add(balancer.id);
    const branches: Branch[] = [];
    for (const listener of lists.listeners.get(balancer.id) ?? []) {
      const pool = pools.find(({ id }) => id === listener.default_pool_id);
      const members = pool ? await this.#members(balancer, pool, lists.at, signal) : [];
      branches.push({ listener, pool, monitor: lists.monitors.get(pool?.healthmonitor_id ?? ""), members });
    }
    return { branches, loosePools: pools.filter(({ listeners }) => listeners.length === 0) };
  }

  /** With the monitor ports that count, which `of` may leave until the next `refresh`. */
  async inFull(balancer: Balancer, signal: AbortSignal): Promise<Tree> {
    const tree = await this.of(balancer, signal);
    const sketched = tree.branches.filter((branch) => usesMonitorPorts(branch.monitor) && isSketch(branch));
    for (const { pool } of sketched) if (pool) this.#forgetSketch(pool.id);
    return sketched.length > 0 ? this.of(balancer, signal) : tree;
  }

  touch({ id, pools }: Balancer): void {
    this.#touched.add(id);
    for (const pool of pools) this.#forgetSketch(pool.id);
  }

  touchMembers(poolID: string): void {
    this.#rosters.delete(poolID);
  }

  async refresh(signal: AbortSignal): Promise<void> {
    const lists = await this.#lists.get(0, signal);
    const pools = new Map([...lists.pools.values()].flat().map((pool) => [pool.id, pool]));
    for (const id of this.#rosters.keys()) {
      const pool = pools.get(id);
      if (!pool) this.#rosters.delete(id);
      else if (usesMonitorPorts(lists.monitors.get(pool.healthmonitor_id ?? ""))) this.#forgetSketch(id);
    }
    for (const id of this.#visited) if (!lists.pools.has(id)) this.#visited.delete(id);
  }

  forget({ id }: Balancer): void {
    this.#touched.delete(id);
  }

  async #listsFor(balancer: Balancer, signal: AbortSignal): Promise<Lists> {
    if (!this.#touched.has(balancer.id)) {
      const lists = await this.#lists.get(Infinity, signal);
      const [listeners = [], pools = []] = [lists.listeners.get(balancer.id), lists.pools.get(balancer.id)];
      const agree = sameIDs(listeners, balancer.listeners) && sameIDs(pools, balancer.pools);
      if (agree || this.#compared.has(balancer)) return lists;
    }
    const idle = this.#isIdle(balancer);
    const lists = await this.#lists.get(0, signal);
    this.#compared.add(balancer);
    if (idle && this.#isIdle(balancer)) this.#touched.delete(balancer.id);
    return lists;
  }

  async #list(signal: AbortSignal): Promise<Lists> {
    const { octavia } = this.#cloud;
    const at = this.#clock.monotonic();
    const filter = { project_id: await this.#cloud.projectID(signal) };
    const [listeners, pools] = await Promise.all([
      octavia.listeners.list(filter, signal),
      octavia.pools.list(filter, signal),
    ]);
    const monitored = pools.some(({ healthmonitor_id }) => healthmonitor_id !== null);
    const monitors = monitored ? await octavia.monitors.list(filter, signal) : [];
    return {
      at,
      listeners: byBalancer(listeners),
      pools: byBalancer(pools),
      monitors: new Map(monitors.map((monitor) => [monitor.id, monitor])),
    };
  }

  async #members(
    balancer: Balancer,
    pool: Pool,
    listedAt: number,
    signal: AbortSignal,
  ): Promise<readonly SeenMember[]> {
    const known = this.#rosters.get(pool.id);
    if (known && (known.at >= listedAt || sameIDs(known.members, pool.members))) return known.members;
    const at = this.#clock.monotonic();
    const idle = this.#isIdle(balancer);
    const listed = await this.#cloud.octavia.members(pool.id).list({}, signal);
    const members = listed.map(({ id, name, address, protocol_port, monitor_port }) => ({
      id,
      name,
      address,
      protocol_port,
      monitor_port,
    }));
    if (idle && this.#isIdle(balancer)) this.#rosters.set(pool.id, { at, members });
    return members;
  }

  /** The status tree has every pool's members in one call, though without their monitor ports. */
  async #sketch({ id }: Balancer, signal: AbortSignal): Promise<void> {
    const at = this.#clock.monotonic();
    const statuses = await this.#cloud.octavia.statusTree(id, signal);
    for (const pool of statuses?.listeners.flatMap(({ pools }) => pools) ?? []) {
      this.#rosters.set(pool.id, { at, members: pool.members });
    }
  }

  #isIdle({ id }: Balancer): boolean {
    const latest = this.#balancers.peek(id);
    return latest !== undefined && !isPending(latest);
  }

  #forgetSketch(poolID: string): void {
    const roster = this.#rosters.get(poolID);
    if (roster && isSketch(roster)) this.#rosters.delete(poolID);
  }
}

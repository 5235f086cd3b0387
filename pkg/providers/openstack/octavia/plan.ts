import { isDeepStrictEqual } from "node:util";
import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../../cloudprovider/provider.ts";
import { canonicalCIDR } from "../../../net/address.ts";
import type { Listener, Monitor, Pool } from "../../../openstack/octavia-shapes.ts";
import type { Change } from "./changes.ts";
import { loadBalancerName } from "./model/names.ts";
import type { Wanted, WantedListener, WantedMonitor, WantedPool } from "./model/types.ts";
import { memberChanges } from "./plan-members.ts";
import { type Home, isOwnListener, markOf, standsFor, strayPools, tenantsOf } from "./tenancy.ts";
import type { Branch, Tree } from "./trees.ts";

export interface Stay {
  readonly service: LoadBalancedService;
  readonly cluster: Cluster;
  readonly home: Home;
}

export interface Goal extends Stay {
  readonly wanted: Wanted;
  /** The provider takes no batch of members. */
  readonly serial: boolean;
}

const FORWARDED_FOR = "X-Forwarded-For";

/** Such as `TCP/443`. A load balancer has one listener on each, whatever that speaks on top. */
export const socketOf = ({ protocol, protocol_port }: Listener | WantedListener): string =>
  `${protocol === "UDP" || protocol === "SCTP" ? protocol : "TCP"}/${protocol_port}`;

/** Those of the wanted fields that are set and that differ, or undefined for none. */
function differing<T extends object>(present: object, wanted: T): Partial<T> | undefined {
  const values = new Map<string, unknown>(Object.entries(present));
  const result: Partial<T> = {};
  for (const key in wanted) {
    if (wanted[key] !== undefined && !isDeepStrictEqual(wanted[key], values.get(key))) result[key] = wanted[key];
  }
  return Object.keys(result).length > 0 ? result : undefined;
}

/** The tags with those added and the Service's outdated ones taken out, or undefined if that changes nothing. */
function retagged(present: readonly string[], added: readonly string[] | undefined, stay: Stay): string[] | undefined {
  if (!added) return undefined;
  const outdated = (tag: string): boolean => stay.home.isAlias(tag) && !added.includes(tag);
  if (added.every((tag) => present.includes(tag)) && !present.some(outdated)) return undefined;
  return [...new Set([...present.filter((tag) => tag !== "" && !outdated(tag)), ...added])];
}

/** A name changes only with `--cluster-name`, and only in the part that holds it. */
function renamed(name: string, { service, cluster }: Stay): string {
  const [, start = "", rest = ""] = /^((?:listener|pool|monitor)_\d+_)?(.*)$/s.exec(name) ?? [];
  return standsFor(rest, service, cluster) ? start + loadBalancerName(service, cluster) : name;
}

/** Puts the Service's tag on the load balancer, and the cluster's mark if it is owned. */
export function planBalancer(goal: Goal): Extract<Change, { kind: "update load balancer" }> | undefined {
  const { balancer, role, owned } = goal.home;
  const { tags } = goal.wanted.loadBalancer;
  const body = differing(balancer, {
    name: role === "owner" ? renamed(balancer.name, goal) : undefined,
    tags: retagged(balancer.tags, tags && owned ? [...tags, markOf(goal.cluster)] : tags, goal),
  });
  return body && { kind: "update load balancer", id: balancer.id, body };
}

/** On the Service's own load balancer, a listener that no Service has tagged is its own if it wants that port. */
function ownBranches({ branches }: Tree, { home, cluster, wanted }: Goal): Branch[] {
  const sockets = wanted.listeners.map(socketOf);
  const unclaimed = (listener: Listener): boolean =>
    home.role === "owner" && tenantsOf(listener).length === 0 && sockets.includes(socketOf(listener));
  return branches.filter(({ listener }) => isOwnListener(listener, home, cluster) || unclaimed(listener));
}

/** The listeners of others on ports that the Service wants. */
export function conflictsIn(tree: Tree, goal: Goal): Listener[] {
  const own = ownBranches(tree, goal);
  const sockets = goal.wanted.listeners.map(socketOf);
  return tree.branches
    .filter((branch) => !own.includes(branch) && sockets.includes(socketOf(branch.listener)))
    .map(({ listener }) => listener);
}

/** The pool goes first: without its listener only its name would say whose it is. */
export const removal = ({ listener, pool }: Branch): Change =>
  pool?.listeners.length === 1 ? { kind: "delete pool", id: pool.id } : { kind: "delete listener", id: listener.id };

/** A new listener bears the mark, which on a borrowed load balancer is all that tells it from a namesake's. */
export const marked = (listener: WantedListener, cluster: Cluster): WantedListener => ({
  ...listener,
  tags: listener.tags && [...listener.tags, markOf(cluster)],
});

function sameRanges(present: readonly string[], wanted: readonly string[]): boolean {
  if (present.length === 0) return wanted.every((range) => range.endsWith("/0"));
  return isDeepStrictEqual(new Set(present.map(canonicalCIDR)), new Set(wanted));
}

function listenerChanges(listener: Listener, wanted: WantedListener, goal: Goal): Change[] {
  const { default_pool: _, allowed_cidrs, insert_headers, ...plain } = wanted;
  const { [FORWARDED_FOR]: _own, ...otherHeaders } = listener.insert_headers;
  const { tags } = goal.home.role === "guest" ? marked(wanted, goal.cluster) : wanted;
  const body = differing(listener, {
    ...plain,
    name: renamed(listener.name, goal),
    tags: retagged(listener.tags, tags, goal),
    insert_headers: insert_headers && { ...otherHeaders, ...insert_headers },
    allowed_cidrs: allowed_cidrs && sameRanges(listener.allowed_cidrs, allowed_cidrs) ? undefined : allowed_cidrs,
  });
  return body ? [{ kind: "update listener", id: listener.id, body }] : [];
}

/** The algorithm is a change of its own, since a provider may refuse it. */
function poolChanges(pool: Pool, { session_persistence, lb_algorithm, tags }: WantedPool, goal: Goal): Change[] {
  // No Service can ask for a cookie, so one is somebody's own doing.
  const byCookie = session_persistence === null && pool.session_persistence?.type !== "SOURCE_IP";
  const general = differing(pool, {
    name: renamed(pool.name, goal),
    tags: tags?.length ? retagged(pool.tags, tags, goal) : undefined,
    session_persistence: byCookie ? undefined : session_persistence,
  });
  return [general, differing(pool, { lb_algorithm })].flatMap((body) =>
    body ? { kind: "update pool", id: pool.id, body } : [],
  );
}

function monitorChanges(pool: Pool, monitor: Monitor | undefined, wanted: WantedMonitor, goal: Goal): Change[] {
  if (!monitor) return [{ kind: "create monitor", body: { ...wanted, pool_id: pool.id } }];
  const body = differing(monitor, { ...wanted, name: renamed(monitor.name, goal) });
  return body ? [{ kind: "update monitor", id: monitor.id, body }] : [];
}

function membersOf({ pool, members }: Branch, wanted: WantedPool, goal: Goal): Change[] {
  if (!pool || (goal.wanted.keepMembers && members.length > 0)) return [];
  return memberChanges(pool.id, members, wanted.members, goal.serial);
}

function belowListener(branch: Branch, wanted: WantedPool, goal: Goal): Change[] {
  const { listener, pool, monitor } = branch;
  const { members: _, healthmonitor, ...bare } = wanted;
  if (!pool) return [{ kind: "create pool", body: { ...bare, listener_id: listener.id } }];
  if (pool.protocol !== wanted.protocol) return [{ kind: "delete pool", id: pool.id }];
  // A monitor of the old type would take members with the new monitor port for dead.
  if (monitor && monitor.type !== healthmonitor?.type) return [{ kind: "delete monitor", id: monitor.id }];
  return [
    ...poolChanges(pool, wanted, goal),
    ...membersOf(branch, wanted, goal),
    ...(healthmonitor ? monitorChanges(pool, monitor, healthmonitor, goal) : []),
  ];
}

/** All that can be done to the Service's listeners now, the most urgent first. Each may make way for more. */
export function planChildren(tree: Tree, goal: Goal): Change[] {
  const { wanted, home, service, cluster } = goal;
  const own = ownBranches(tree, goal);
  const fits = ({ listener }: Branch, { protocol, protocol_port }: WantedListener): boolean =>
    listener.protocol === protocol && listener.protocol_port === protocol_port;
  const surplus = own.filter((branch) => !wanted.listeners.some((listener) => fits(branch, listener)));
  const needed = wanted.listeners.flatMap((listener): Change[] => {
    const branch = own.find((one) => fits(one, listener));
    if (branch) {
      return [
        ...listenerChanges(branch.listener, listener, goal),
        ...belowListener(branch, listener.default_pool, goal),
      ];
    }
    if (surplus.some((one) => socketOf(one.listener) === socketOf(listener))) return [];
    const { default_pool: _, ...body } = marked(listener, cluster);
    return [{ kind: "create listener", body: { ...body, loadbalancer_id: home.balancer.id } }];
  });
  const strays = strayPools(tree, service, home).map(({ id }): Change => ({ kind: "delete pool", id }));
  return [...surplus.map(removal), ...needed, ...strays];
}

/** Only the members, and only of pools whose monitor is the one that those members are meant for. */
export function planMembers(tree: Tree, goal: Goal): Change[] {
  return ownBranches(tree, goal).flatMap((branch) => {
    const pool = goal.wanted.listeners.find((one) => socketOf(one) === socketOf(branch.listener))?.default_pool;
    return pool && pool.healthmonitor?.type === branch.monitor?.type ? membersOf(branch, pool, goal) : [];
  });
}

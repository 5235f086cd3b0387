import type { LoadBalancedService, Pending } from "../../../cloudprovider/loadbalancer.ts";
import { done, type Outcome } from "../../../runtime/outcome.ts";
import type { Change } from "./changes.ts";
import type { Finder } from "./finder.ts";
import { featuresOf } from "./model/features.ts";
import { readSettings, type Settings } from "./model/settings.ts";
import type { Parts } from "./parts.ts";
import { removal } from "./plan.ts";
import { Progress } from "./progress.ts";
import {
  floatingRole,
  type Home,
  isNamedFor,
  isOwnListener,
  markedBy,
  markOf,
  mayUseOctavia,
  otherTenants,
  standsFor,
  strayPools,
} from "./tenancy.ts";
import { confirm, exclusively, type Target, write } from "./writer.ts";

/** Takes a Service off its load balancers, one write a pass. The last to leave an owned one deletes it. */
export class Removal {
  readonly #parts: Parts;
  readonly #finder: Finder;
  /** By the Service's key, while a write is under way. */
  readonly #progress = new Map<string, Progress>();

  constructor(parts: Parts, finder: Finder) {
    this.#parts = parts;
    this.#finder = finder;
  }

  async release(service: LoadBalancedService, signal: AbortSignal): Promise<Outcome> {
    const { config, floating, groups } = this.#parts;
    const { settings } = readSettings(service, config);
    const { homes, astray } = await this.#finder.find(service, settings.loadBalancerID, signal);
    for (const home of homes) {
      const target = { balancer: home.balancer, key: service.key };
      const pending = await exclusively(this.#parts, target, signal, (limited) =>
        this.leave(service, settings, home, limited),
      );
      if (pending) return pending;
    }
    if (astray !== "foreign" && !homes.some(({ role }) => role === "owner")) {
      await floating.release({ service, vipPortID: undefined, keep: settings.floating.keep, role: "owner" }, signal);
    }
    await groups.release(service, signal);
    this.#finder.forget(service);
    this.#progress.delete(service.key);
    return done;
  }

  /** Undefined once nothing of the Service's is left on a load balancer that stays. The caller holds its lock. */
  async leave(
    service: LoadBalancedService,
    settings: Settings,
    home: Home,
    signal: AbortSignal,
  ): Promise<Pending | undefined> {
    const { floating, log } = this.#parts;
    const { balancer } = home;
    const stale = await confirm(this.#parts, balancer, signal);
    if (stale) return stale;
    const broken = balancer.provisioning_status === "ERROR";
    let change: Change | undefined;
    if (this.#isLast(service, home, broken)) {
      change = await this.#nextPiece(home, settings.cascadeDelete || broken, signal);
      const tenancy = { service, role: floatingRole(service, home), balancerName: balancer.name };
      await floating.release({ ...tenancy, vipPortID: balancer.vip_port_id, keep: settings.floating.keep }, signal);
    } else if (broken) {
      log.warn("Left listeners on a shared load balancer in ERROR", {
        service: service.key,
        loadBalancer: balancer.id,
      });
    } else {
      change = await this.#nextTrace(service, home, signal);
    }
    return this.#advance({ balancer, key: service.key }, change, signal);
  }

  /** A deletion that Octavia accepts and then fails is an error, so that it is repeated with back-off. */
  async #advance(target: Target, change: Change | undefined, signal: AbortSignal): Promise<Pending | undefined> {
    const progress = this.#progress.get(target.key) ?? new Progress();
    this.#progress.delete(target.key);
    const pending = await progress.advance(change ? [change] : [], (next) => write(this.#parts, target, next, signal));
    if (pending) this.#progress.set(target.key, progress);
    else progress.conclude();
    return pending;
  }

  #isLast(service: LoadBalancedService, home: Home, broken: boolean): boolean {
    const { host, cluster } = this.#parts;
    const { balancer, owned, role, isAlias } = home;
    if (!owned || (role === "guest" && !balancer.tags.some(isAlias))) return false;
    const others = host.services().filter(({ key }) => key !== service.key);
    const staying = others.filter((other) => mayUseOctavia(other) && !other.leaving);
    // An owner from before there were tags has none yet.
    if (staying.some((other) => isNamedFor(balancer, other, cluster))) return false;
    // In ERROR no tag can be taken off, so those of Services that have left count for nothing.
    const counts = (tag: string): boolean => !broken || staying.some((other) => standsFor(tag, other, cluster));
    return !otherTenants(home).some(counts);
  }

  async #nextPiece({ balancer }: Home, cascade: boolean, signal: AbortSignal): Promise<Change> {
    const { trees, cluster, version } = this.#parts;
    const { id, tags, provider } = balancer;
    if (cascade) return { kind: "delete load balancer", id, cascade };
    // The pieces are what shows that a predecessor's load balancer is this cluster's.
    if (markedBy(balancer, cluster) === "nobody" && featuresOf(await version(signal), provider).tags) {
      return { kind: "update load balancer", id, body: { tags: [...tags, markOf(cluster)] } };
    }
    const { branches, loosePools } = await trees.of(balancer, signal);
    if (branches[0]) return removal(branches[0]);
    return loosePools[0]
      ? { kind: "delete pool", id: loosePools[0].id }
      : { kind: "delete load balancer", id, cascade };
  }

  /** The tag goes last, because it leads back here. */
  async #nextTrace(service: LoadBalancedService, home: Home, signal: AbortSignal): Promise<Change | undefined> {
    const { trees, cluster } = this.#parts;
    const { balancer, isAlias } = home;
    const tree = await trees.of(balancer, signal);
    const branch = tree.branches.find(({ listener }) => isOwnListener(listener, home, cluster));
    if (branch) return removal(branch);
    const [pool] = strayPools(tree, service, home);
    if (pool) return { kind: "delete pool", id: pool.id };
    const tags = balancer.tags.filter((tag) => !isAlias(tag));
    if (tags.length === balancer.tags.length) return undefined;
    return { kind: "update load balancer", id: balancer.id, body: { tags } };
  }
}

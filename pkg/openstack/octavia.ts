import { z } from "zod";
import type { Api } from "./api.ts";
import { Collection } from "./collection.ts";
import { isNotFound } from "./errors.ts";
import * as shapes from "./octavia-shapes.ts";
import { segment } from "./query.ts";
import { parseReply } from "./replies.ts";
import type { ResourceKind } from "./resource.ts";

/** One value for each field: Octavia answers several with 500. */
export type OctaviaFilter = Readonly<Record<string, string | number>>;

function kind<T>(singular: string, label: string, schema: z.ZodType<T>, parent = ""): ResourceKind<T> {
  const plural = `${singular}s`;
  return { singular, plural, path: parent + plural, label, notFound: "NotFound", lostMarker: "InvalidMarker", schema };
}

/**
 * One kind of Octavia's resources. Every write, even one that changes nothing, locks the whole load balancer until it
 * is `ACTIVE` again; meanwhile any other fails with an error that `isBusy` recognises. Nothing has a revision.
 */
class OctaviaCollection<T extends { readonly id: string }, Body extends object, Changes extends object> {
  readonly #all: Collection<T, Body, Changes>;

  constructor(api: Api, of: ResourceKind<T>) {
    this.#all = new Collection(api, of);
  }

  /** From every page. An administrator gets every project's, unless the filter has `project_id`. */
  list(filter: OctaviaFilter, signal: AbortSignal): Promise<readonly T[]> {
    return this.#all.list(filter, signal);
  }

  /** Undefined only when Octavia itself says so. Another project's gives 403. */
  get(id: string, signal: AbortSignal): Promise<T | undefined> {
    return this.#all.get(id, signal);
  }

  /** Never sent twice if it may have landed. After a failure, look for the resource before creating it again. */
  create(body: Body, signal: AbortSignal): Promise<T> {
    return this.#all.create(body, signal);
  }

  /** The answer may still show the old values, so it is not passed on. */
  async update(id: string, changes: Changes, signal: AbortSignal): Promise<void> {
    await this.#all.update(id, changes, {}, signal);
  }

  /** Begins the deletion, and succeeds if it is already gone. A pool takes its members and monitor along. */
  delete(id: string, signal: AbortSignal): Promise<void> {
    return this.#all.delete(id, {}, signal);
  }

  protected deleteWith(id: string, query: URLSearchParams, signal: AbortSignal): Promise<void> {
    return this.#all.delete(id, { query }, signal);
  }
}

class LoadBalancers extends OctaviaCollection<
  shapes.LoadBalancer,
  shapes.LoadBalancerBody,
  shapes.LoadBalancerChanges
> {
  /** `delete` refuses one that has children; this deletes them too. */
  deleteCascading(id: string, signal: AbortSignal): Promise<void> {
    return this.deleteWith(id, new URLSearchParams({ cascade: "true" }), signal);
  }
}

const statuses = z.object({ statuses: z.object({ loadbalancer: shapes.statusTree }) });
const versions = z.object({ versions: z.array(z.object({ id: z.string().regex(/^v\d+(\.\d+)?$/) })).min(1) });
const providers = z.object({ providers: z.array(z.object({ name: z.string() })) });
const quota = z.object({ quota: z.object({ load_balancer: z.number() }) });

export class Octavia {
  readonly loadBalancers: LoadBalancers;
  readonly listeners: OctaviaCollection<shapes.Listener, shapes.ListenerBody, shapes.ListenerChanges>;
  readonly pools: OctaviaCollection<shapes.Pool, shapes.PoolBody, shapes.PoolChanges>;
  readonly monitors: OctaviaCollection<shapes.Monitor, shapes.MonitorBody, shapes.MonitorChanges>;
  readonly #api: Api;

  constructor(api: Api) {
    this.#api = api;
    this.loadBalancers = new LoadBalancers(api, kind("loadbalancer", "loadbalancer", shapes.loadBalancer));
    this.listeners = new OctaviaCollection(api, kind("listener", "loadbalancer_listener", shapes.listener));
    this.pools = new OctaviaCollection(api, kind("pool", "loadbalancer_pool", shapes.pool));
    this.monitors = new OctaviaCollection(api, kind("healthmonitor", "loadbalancer_healthmonitor", shapes.monitor));
  }

  /** The members of all its pools in one call. Undefined only when Octavia itself says that it is gone. */
  async statusTree(loadBalancerID: string, signal: AbortSignal): Promise<shapes.StatusTree | undefined> {
    const path = `loadbalancers/${segment(loadBalancerID)}/status`;
    try {
      const body = await this.#api.call({ method: "GET", path, label: "loadbalancer_status_get" }, signal);
      return parseReply(statuses, body, "octavia's status tree").statuses.loadbalancer;
    } catch (error) {
      if (isNotFound(error, "NotFound")) return undefined;
      throw error;
    }
  }

  /** Members can only be listed pool by pool. */
  members(poolID: string): OctaviaCollection<shapes.Member, shapes.MemberBody, shapes.MemberChanges> {
    const parent = `pools/${segment(poolID)}/`;
    return new OctaviaCollection(this.#api, kind("member", "loadbalancer_member", shapes.member, parent));
  }

  /** Makes these the pool's members. One at the same address and port keeps its ID, but not a monitor port left out. */
  async replaceMembers(poolID: string, members: readonly shapes.MemberBody[], signal: AbortSignal): Promise<void> {
    const path = `pools/${segment(poolID)}/members`;
    await this.#api.call({ method: "PUT", path, body: { members }, label: "loadbalancer_members_update" }, signal);
  }

  /** The names of those that are enabled. */
  async providers(signal: AbortSignal): Promise<readonly string[]> {
    const body = await this.#api.call(
      { method: "GET", path: "providers", label: "loadbalancer_provider_list" },
      signal,
    );
    return parseReply(providers, body, "octavia's list of providers").providers.map(({ name }) => name);
  }

  /** How many load balancers the project may have. A negative limit is none. */
  async limit(projectID: string, signal: AbortSignal): Promise<number> {
    const path = `quotas/${segment(projectID)}`;
    const body = await this.#api.call({ method: "GET", path, label: "loadbalancer_quota_get" }, signal);
    return parseReply(quota, body, "octavia's quotas").quota.load_balancer;
  }

  /** The newest version of the API, such as `2.26`. Each call asks anew. */
  async version(signal: AbortSignal): Promise<string> {
    const body = await this.#api.call({ method: "GET", path: "../../", label: "version_list" }, signal);
    return parseReply(versions, body, "octavia's list of versions")
      .versions.map(({ id }) => id.slice(1))
      .reduce((newest, each) => (each.localeCompare(newest, "en", { numeric: true }) > 0 ? each : newest));
  }
}

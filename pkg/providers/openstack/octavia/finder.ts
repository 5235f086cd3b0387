import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { LoadBalancedService } from "../../../cloudprovider/loadbalancer.ts";
import { ApiError } from "../../../openstack/errors.ts";
import type { FloatingIP } from "../../../openstack/neutron.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { type Balancer, isPending } from "./balancers.ts";
import { annotations } from "./model/annotations.ts";
import { legacyName, loadBalancerName, parseServiceName } from "./model/names.ts";
import type { Parts } from "./parts.ts";
import { RECORD, recordOn } from "./record.ts";
import {
  type Home,
  isNamedFor,
  leadsTo,
  markedBy,
  namedFor,
  otherTenants,
  standingFor,
  standsFor,
  tenantsOf,
} from "./tenancy.ts";
import type { Branch } from "./trees.ts";

const FLOATING_IPS_MAX_AGE_MS = 60_000;

export interface Found {
  /** The one to use comes first. */
  readonly homes: readonly Home[];
  /** Set when the ID annotation names none of them. */
  readonly astray?: "gone" | "foreign" | undefined;
}

export const isForbidden = (error: unknown): boolean => error instanceof ApiError && error.kind === "PolicyForbidden";

/**
 * Finds a Service's load balancers and decides whose they are. Names are not unique: two clusters may share one, and a
 * Service may be a copy. So one without berth's mark counts as this cluster's only if it is seen to serve the Service.
 */
export class Finder {
  readonly #parts: Parts;
  readonly #floatingIPs: Snapshot<readonly FloatingIP[]>;
  /** By the Service's UID, the unmarked load balancers that were seen to serve it. Deleting one removes the signs. */
  readonly #proven = new Map<string, Set<string>>();

  constructor(parts: Parts) {
    const { cloud, clock } = parts;
    this.#parts = parts;
    this.#floatingIPs = new Snapshot(clock, async (signal) =>
      cloud.neutron.floatingIPs.list({ project_id: await cloud.projectID(signal) }, signal),
    );
  }

  /** `id` is that of the annotation. */
  async find(service: LoadBalancedService, id: string | undefined, signal: AbortSignal): Promise<Found> {
    const { balancers, cloud, cluster } = this.#parts;
    const project = await cloud.projectID(signal);
    const record = recordOn(service);
    if (record && record.project !== project) {
      const fix = `use credentials for that project, or remove the annotation ${RECORD} to give it up`;
      const message = `its load balancer is in the project ${record.project}, and berth is logged in to ${project}`;
      throw new RefusedError("ProjectMismatch", `${message}; ${fix}`);
    }
    await balancers.load(signal);
    if (record) await balancers.get(record.id, Infinity, signal);
    const exists = id !== undefined && (await this.#exists(service, id, signal));

    const [isNamed, isAlias] = [namedFor(service, cluster), standingFor(service, cluster)];
    const isPointedAt = (balancer: Balancer): boolean => balancer.id === id || balancer.id === record?.id;
    const names = [`_${service.namespace}_${service.name}`, loadBalancerName(service, cluster), legacyName(service)];
    const ids = [id, record?.id].filter((one) => one !== undefined);
    const candidates = balancers
      .near(names, ids)
      .filter((one) => isNamed(one) || isPointedAt(one) || one.tags.some(isAlias));
    const homes: Home[] = [];
    for (const balancer of candidates.filter(({ project_id }) => project_id === project)) {
      const home = await this.#judge(service, balancer, isPointedAt(balancer), signal);
      // One that an earlier Service of this name has left to its guests.
      const vacated = home && otherTenants(home).length > 0 && !balancer.tags.some(home.isAlias);
      if (home && !(vacated && id !== undefined && balancer.id !== id)) homes.push(home);
    }
    const rank = ({ balancer }: Home): string =>
      [balancer.id !== record?.id, balancer.id !== id, balancer.provisioning_status === "ERROR"].map(Number).join("") +
      `${balancer.created_at} ${balancer.id}`;
    homes.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
    if (id === undefined || homes.some(({ balancer }) => balancer.id === id)) return { homes };
    return { homes, astray: exists ? "foreign" : "gone" };
  }

  forget({ uid }: LoadBalancedService): void {
    this.#proven.delete(uid);
  }

  async #exists({ ingress }: LoadBalancedService, id: string, signal: AbortSignal): Promise<boolean> {
    try {
      return (await this.#parts.balancers.get(id, Infinity, signal)) !== undefined;
    } catch (error) {
      // It is another project's. If it has served this Service, it is the credentials that are wrong.
      if (isForbidden(error) && ingress.length === 0) return true;
      throw error;
    }
  }

  async #judge(
    service: LoadBalancedService,
    balancer: Balancer,
    pointedAt: boolean,
    signal: AbortSignal,
  ): Promise<Home | undefined> {
    const { cluster } = this.#parts;
    const marker = markedBy(balancer, cluster);
    if (marker === "others") return undefined;
    if (!isNamedFor(balancer, service, cluster)) return this.#asGuest(service, balancer, pointedAt, signal);

    const certain = marker === "us" || balancer.name === legacyName(service);
    if (!certain && !(await this.#serves(service, balancer, pointedAt, signal))) return undefined;
    return { balancer, role: "owner", owned: true, isAlias: standingFor(service, cluster) };
  }

  async #asGuest(
    service: LoadBalancedService,
    balancer: Balancer,
    pointedAt: boolean,
    signal: AbortSignal,
  ): Promise<Home | undefined> {
    const { cluster, trees } = this.#parts;
    const name = loadBalancerName(service, cluster);
    const ours = markedBy(balancer, cluster) === "us";
    // All that its pass can do now is wait, and that needs no look at the listeners.
    if (isPending(balancer) && recordOn(service)?.id === balancer.id) {
      return { balancer, role: "guest", owned: ours, isAlias: (tag) => tag === name };
    }
    const tagsOf = ({ listener }: Branch): string[] => listener.tags.filter((tag) => standsFor(tag, service, cluster));
    const tagged = (await trees.of(balancer, signal)).branches.filter((branch) => tagsOf(branch).length > 0);
    const aliases = [name, ...tagged.filter((branch) => this.#isOwn(branch, service, balancer)).flatMap(tagsOf)];
    const settled =
      aliases.length > 1 ||
      recordOn(service)?.id === balancer.id ||
      (balancer.tags.includes(name) && (ours || (await this.#serves(service, balancer, pointedAt, signal))));
    // Listeners under its very name that are not its own are those of a namesake in another cluster.
    if (!settled && (!pointedAt || tagged.flatMap(tagsOf).includes(name))) return undefined;
    const inherited = settled && tagged.every(({ listener }) => markedBy(listener, cluster) === "nobody");
    const owned = ours || (inherited && !recordOn(service) && this.#isLeftToUs(balancer));
    return { balancer, role: "guest", owned, isAlias: (tag) => aliases.includes(tag) };
  }

  /** Whether OCCM made it for a Service of this cluster that has gone, and only this cluster's guests remain. */
  #isLeftToUs(balancer: Balancer): boolean {
    const { cluster, host } = this.#parts;
    const here = new Set(host.services().map((service) => loadBalancerName(service, cluster)));
    const remains = (tag: string): boolean => tag !== balancer.name && here.has(tag);
    return parseServiceName(balancer.name)?.cluster === cluster.name && tenantsOf(balancer).every(remains);
  }

  /**
   * Whether OCCM would look here for the Service. Private addresses, Node names and node ports recur in clusters built
   * from one template, so they prove nothing about any other load balancer.
   */
  #isExpected(service: LoadBalancedService, { id, name, tags }: Balancer): boolean {
    const ids = [service.annotations[annotations.loadBalancerID.name]?.trim(), recordOn(service)?.id].filter(Boolean);
    return ids.length > 0 ? ids.includes(id) : [name, ...tags].includes(loadBalancerName(service, this.#parts.cluster));
  }

  #isOwn(branch: Branch, service: LoadBalancedService, balancer: Balancer): boolean {
    const { cluster, host } = this.#parts;
    const marker = markedBy(branch.listener, cluster);
    if (marker !== "nobody") return marker === "us";
    return this.#isExpected(service, balancer) && leadsTo(branch, service, host.nodes());
  }

  async #serves(
    service: LoadBalancedService,
    balancer: Balancer,
    pointedAt: boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const proven = this.#proven.get(service.uid) ?? new Set();
    if (proven.has(balancer.id)) return true;
    const { branches } = await this.#parts.trees.of(balancer, signal);
    const serves =
      branches.some((branch) => this.#isOwn(branch, service, balancer)) ||
      (await this.#isShown(service, balancer, pointedAt, signal));
    if (serves) this.#proven.set(service.uid, proven.add(balancer.id));
    return serves;
  }

  /** Annotations are copied along with a Service, but its status is not. */
  async #isShown(
    service: LoadBalancedService,
    balancer: Balancer,
    pointedAt: boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { ingress } = service;
    if (ingress.length === 0) return false;
    const ownName = service.annotations[annotations.hostname.name];
    if (pointedAt && ownName && ingress.some(({ hostname }) => hostname === ownName)) return true;
    const shows = (address: string): boolean =>
      ingress.some(({ ip, hostname }) => ip === address || hostname?.startsWith(`${address}.`));
    if (shows(balancer.vip_address) && this.#isExpected(service, balancer)) return true;
    const floatingIPs = await this.#floatingIPs.get(FLOATING_IPS_MAX_AGE_MS, signal);
    return floatingIPs.some((ip) => ip.port_id === balancer.vip_port_id && shows(ip.floating_ip_address));
  }
}

/** The load balancer to serve it on, or undefined if one is to be made. */
export function homeToUse(service: LoadBalancedService, id: string | undefined, found: Found): Home | undefined {
  const { homes, astray } = found;
  const record = recordOn(service);
  const annotation = `annotation ${annotations.loadBalancerID.name} is ${JSON.stringify(id)}`;
  const kept = homes.find(({ balancer }) => balancer.id !== id)?.balancer.id;
  const fix = kept ? `set it back to ${kept}` : "correct it, or remove it to have a new load balancer made";
  if (astray === "foreign") {
    throw new RefusedError("ForeignLoadBalancer", `${annotation}, which another cluster or project uses; ${fix}`);
  }
  if (astray === "gone" && (record?.id !== id || record?.guest)) {
    throw new RefusedError("LoadBalancerNotFound", `${annotation}, and there is no such load balancer; ${fix}`);
  }
  if (kept && homes.some(({ balancer, role }) => balancer.id === id && role === "guest" && id !== record?.id)) {
    const message = `${annotation}, but a Service cannot change its load balancer; ${fix}, or create the Service anew`;
    throw new RefusedError("LoadBalancerChanged", message);
  }
  return homes[0];
}

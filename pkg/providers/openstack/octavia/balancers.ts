import type { LoadBalancer as Balancer } from "../../../openstack/octavia-shapes.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import type { Cloud } from "./cloud.ts";

export type { Balancer };

export const isPending = ({ provisioning_status }: Balancer): boolean => provisioning_status.startsWith("PENDING_");

/** From the last underscore but one, or else all of it. Every name of one Service, in whichever cluster, ends alike. */
const endingOf = (text: string): string => text.split("_").slice(-2).join("_");

interface Sighting {
  /** Undefined: it is gone. */
  readonly balancer: Balancer | undefined;
  /** When the read began, or the write ended. A slow list must not undo what was learnt meanwhile. */
  readonly at: number;
}

/** The project's load balancers: the last list, and over it all that berth has read or done since. */
export class Balancers {
  readonly #cloud: Cloud;
  readonly #clock: Clock;
  readonly #listing: Snapshot<void>;
  readonly #sightings = new Map<string, Sighting>();
  /** The IDs of those that have had a name or a tag with that ending since the last list. */
  readonly #byEnding = new Map<string, Set<string>>();
  /** When a write last failed in such a way that it may have been carried out. */
  #doubtedAt = -Infinity;

  constructor(cloud: Cloud, clock: Clock) {
    this.#cloud = cloud;
    this.#clock = clock;
    this.#listing = new Snapshot(clock, (signal) => this.#list(signal));
  }

  /** Lists only if that has not been done since the start, or since the last `doubt`. */
  async load(signal: AbortSignal): Promise<void> {
    await this.#listing.get(this.#clock.monotonic() - this.#doubtedAt, signal);
  }

  async refresh(signal: AbortSignal): Promise<void> {
    await this.#listing.get(0, signal);
  }

  doubt(): void {
    this.#doubtedAt = this.#clock.monotonic();
  }

  all(): Balancer[] {
    return [...this.#sightings.values()].map(({ balancer }) => balancer).filter((balancer) => balancer !== undefined);
  }

  /** Those with these IDs, and at least all that have a name or a tag which ends as one of these names does. */
  near(names: readonly string[], ids: readonly string[]): Balancer[] {
    const alike = names.flatMap((name) => [...(this.#byEnding.get(endingOf(name)) ?? [])]);
    return [...new Set([...alike, ...ids])].flatMap((id) => this.peek(id) ?? []);
  }

  peek(id: string): Balancer | undefined {
    return this.#sightings.get(id)?.balancer;
  }

  /** One that berth is not deleting is gone only if the list and a read of its own both say so. */
  async get(id: string, maxAgeMs: number, signal: AbortSignal): Promise<Balancer | undefined> {
    const at = this.#clock.monotonic();
    const known = this.#sightings.get(id);
    if (known && at - known.at < maxAgeMs) return known.balancer;
    const read = await this.#cloud.octavia.loadBalancers.get(id, signal);
    const surprising = !read && known?.balancer && known.balancer.provisioning_status !== "PENDING_DELETE";
    if (surprising) await this.refresh(signal);
    if (!(surprising && this.peek(id))) this.#note(id, read, at);
    return this.peek(id);
  }

  /** Notes what a write has just made of it. */
  wrote(balancer: Balancer): void {
    this.#note(balancer.id, balancer, this.#clock.monotonic());
  }

  async #list(signal: AbortSignal): Promise<void> {
    const at = this.#clock.monotonic();
    const listed = await this.#cloud.octavia.loadBalancers.list(
      { project_id: await this.#cloud.projectID(signal) },
      signal,
    );
    for (const [id, sighting] of this.#sightings) if (sighting.at <= at) this.#sightings.delete(id);
    this.#byEnding.clear();
    for (const newer of this.all()) this.#index(newer);
    for (const balancer of listed) this.#note(balancer.id, balancer, at);
  }

  #note(id: string, balancer: Balancer | undefined, at: number): void {
    if ((this.#sightings.get(id)?.at ?? at) > at) return;
    this.#sightings.set(id, { balancer: balancer?.provisioning_status === "DELETED" ? undefined : balancer, at });
    if (balancer) this.#index(balancer);
  }

  #index({ id, name, tags }: Balancer): void {
    for (const ending of [name, ...tags].map(endingOf)) {
      this.#byEnding.set(ending, (this.#byEnding.get(ending) ?? new Set<string>()).add(id));
    }
  }
}

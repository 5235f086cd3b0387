import type { Handover, LoadBalancedService, Pending, Served } from "../../../cloudprovider/loadbalancer.ts";
import { Certificates } from "./certificates.ts";
import { Creation, refusalOf } from "./creation.ts";
import { type Finder, homeToUse } from "./finder.ts";
import type { Follower } from "./follower.ts";
import { annotations } from "./model/annotations.ts";
import { featuresOf } from "./model/features.ts";
import { Reader } from "./model/reader.ts";
import { type Reading, readSettings } from "./model/settings.ts";
import type { Situation } from "./model/types.ts";
import type { Parts } from "./parts.ts";
import { Pass, secondVIP } from "./pass.ts";
import { Placement } from "./placement.ts";
import { Progress } from "./progress.ts";
import { type Home, markedBy, otherTenants } from "./tenancy.ts";
import { exclusively, write } from "./writer.ts";

/** Brings a Service's load balancer one write nearer to what is wanted, or finds it there. */
export class Serving {
  readonly #parts: Parts;
  readonly #finder: Finder;
  readonly #follower: Follower;
  readonly #placement: Placement;
  readonly #certificates: Certificates;
  readonly #creation: Creation;
  readonly #progress = new Map<string, Progress>();

  constructor(parts: Parts, finder: Finder, follower: Follower) {
    this.#parts = parts;
    this.#finder = finder;
    this.#follower = follower;
    this.#placement = new Placement(parts);
    this.#certificates = new Certificates(parts.cloud);
    this.#creation = new Creation(parts, this.#placement, this.#certificates);
  }

  async ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending> {
    const { config, cluster, version } = this.#parts;
    const reading = readSettings(service, config);
    const { settings } = reading;
    const refusal = refusalOf(reading.problems);
    if (refusal && (service.ingress.length === 0 || !this.#membersAreClear(service, reading))) throw refusal;

    const found = await this.#finder.find(service, settings.loadBalancerID, signal);
    const home = homeToUse(service, settings.loadBalancerID, found);
    if (refusal && !home) throw refusal;
    const features = featuresOf(await version(signal), home?.balancer.provider ?? settings.provider);
    const request = { service, settings, features };
    const seen = { ...request, cluster, ...this.#follower.read(request) };
    const progress = this.#progress.get(service.key) ?? new Progress();
    this.#progress.set(service.key, progress);
    if (!home) return this.#creation.create(seen, progress, signal);

    const duplicates = found.homes.slice(1);
    const passing = exclusively(this.#parts, { ...home, key: service.key }, signal, async (limited) => {
      if (home.balancer.provisioning_status === "ERROR") {
        if (refusal) throw refusal;
        return this.#creation.replace(service, home, progress, limited);
      }
      const situation = await this.#situate(seen, home, limited);
      const inputs = { situation, home, progress, handover, certificates: this.#certificates };
      return new Pass(this.#parts, inputs, limited).run(reading);
    });
    const result = await passing.catch(async (error: unknown) => {
      // A duplicate has served nobody, and may hold the very floating IP that the quota denies to this one.
      const isNew = service.ingress.length === 0 && home.balancer.provisioning_status === "ACTIVE";
      if (isNew) await this.#deleteDuplicates(service, duplicates, signal);
      throw error;
    });
    if (refusal) throw refusal;
    if (result.kind === "served") await this.#deleteDuplicates(service, duplicates, signal);
    return result;
  }

  /** Ends what was taken on trust, and has what was refused tried again. */
  expire(): void {
    const building = (id: string): boolean => this.#parts.balancers.peek(id)?.provisioning_status === "PENDING_CREATE";
    for (const progress of this.#progress.values()) progress.expire(building);
    this.#certificates.expire();
  }

  forget(key: string): void {
    this.#progress.delete(key);
    this.#follower.forget(key);
  }

  /** Whether all that decides the members could be read, although something else could not. */
  #membersAreClear(service: LoadBalancedService, { problems }: Reading): boolean {
    const reader = new Reader(service.annotations);
    const preset = reader.given(annotations.class);
    reader.given(annotations.nodeSelector);
    reader.given(annotations.memberSubnetID);
    reader.given(annotations.loadBalancerID);
    return (
      reader.problems.length === 0 &&
      (preset === undefined || this.#parts.config.classes.has(preset)) &&
      problems.every(({ reason }) => reason !== "InvalidCloudConfig")
    );
  }

  async #situate(seen: Situation, { balancer }: Home, signal: AbortSignal): Promise<Situation> {
    const memberSubnetID = await this.#placement.memberSubnet(seen, balancer.vip_subnet_id, signal);
    return { ...seen, memberSubnetID, secondSubnetID: secondVIP(seen.service, balancer)?.subnet_id };
  }

  /** A create call whose answer was lost can land after the look that followed it. */
  async #deleteDuplicates({ key }: LoadBalancedService, homes: readonly Home[], signal: AbortSignal): Promise<void> {
    const parts = this.#parts;
    for (const home of homes) {
      const { balancer, role } = home;
      const duplicate = role === "owner" && markedBy(balancer, parts.cluster) === "us" && !otherTenants(home).length;
      if (!duplicate) continue;
      const change = { kind: "delete load balancer", id: balancer.id, cascade: true } as const;
      await exclusively(parts, { balancer, key }, signal, (limited) =>
        write(parts, { balancer, key }, change, limited),
      );
    }
  }
}

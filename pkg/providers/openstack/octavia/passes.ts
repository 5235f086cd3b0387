import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Handover, LoadBalancedService, Pending, Served } from "../../../cloudprovider/loadbalancer.ts";
import { familyOf } from "../../../net/address.ts";
import { done, type Outcome } from "../../../runtime/outcome.ts";
import { translating } from "../errors.ts";
import { refusalOf } from "./creation.ts";
import { Finder, isForbidden } from "./finder.ts";
import { publishedBy } from "./floating/ownership.ts";
import { Follower } from "./follower.ts";
import { readSettings } from "./model/settings.ts";
import type { Parts } from "./parts.ts";
import { secondVIP } from "./pass.ts";
import { RECORD } from "./record.ts";
import { Removal } from "./removal.ts";
import { Serving } from "./serving.ts";
import { describeTenants } from "./sharing.ts";
import { type Home, otherTenants } from "./tenancy.ts";

const unavailable = (): RefusedError =>
  new RefusedError(
    "OctaviaUnavailable",
    "the cloud's catalog has no load-balancer endpoint; check region and os-endpoint-type, or use the gateway back end",
  );

/** Out of sight is not gone, so such a Service waits until Octavia can be asked. */
const hasServed = ({ annotations: written, ingress, movingFrom }: LoadBalancedService): boolean =>
  written[RECORD] !== undefined || (ingress.length > 0 && !movingFrom);

/** All that the back end does for one Service, in earnest or in a preview. `LoadBalancer` has the contracts. */
export class Passes {
  readonly parts: Parts;
  readonly follower: Follower;
  readonly serving: Serving;
  readonly removal: Removal;
  readonly #finder: Finder;

  constructor(parts: Parts) {
    this.parts = parts;
    this.#finder = new Finder(parts);
    this.follower = new Follower(parts.host, parts.clock);
    this.serving = new Serving(parts, this.#finder, this.follower);
    this.removal = new Removal(parts, this.#finder);
  }

  recognizes(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    return this.#with(signal, {
      absent: () => false,
      present: async () => {
        const { loadBalancerID } = readSettings(service, this.parts.config).settings;
        if (loadBalancerID !== undefined) return true;
        return !(await this.isBarred(signal)) && (await this.homesOf(service, signal)).length > 0;
      },
    });
  }

  ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending> {
    return this.#with(signal, {
      absent: () => Promise.reject(unavailable()),
      present: () => this.serving.ensure(service, signal, handover),
    });
  }

  handOver(service: LoadBalancedService, signal: AbortSignal): Promise<Handover | undefined> {
    return this.#with(signal, {
      absent: () => (service.annotations[RECORD] ? Promise.reject(unavailable()) : undefined),
      present: async () => {
        if (!hasServed(service) && (await this.isBarred(signal))) return undefined;
        const [home] = await this.homesOf(service, signal);
        const others = home ? describeTenants(otherTenants(home)) : "";
        if (home && (others || !home.owned)) {
          const whose = others ? `it shares with ${others}` : "was not made for it";
          throw new RefusedError(
            "MoveRefused",
            `its address is on the load balancer ${home.balancer.id}, which ${whose}`,
          );
        }
        return this.parts.floating.handOver(service, home?.balancer.vip_port_id, signal);
      },
    });
  }

  floats(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    const isHere = service.backend === "octavia";
    return this.#with(signal, {
      absent: () => (isHere ? false : Promise.reject(unavailable())),
      present: async () => {
        const { settings, problems } = readSettings(service, this.parts.config);
        const refusal = isHere ? undefined : refusalOf(problems);
        if (refusal) throw refusal;
        const [home] = isHere ? await this.homesOf(service, signal) : [];
        const published = publishedBy(service);
        if (!home || published.length === 0) return !settings.internal && service.families.includes("IPv4");
        const vips = [home.balancer.vip_address, secondVIP(service, home.balancer)?.ip_address];
        return published.some((address) => familyOf(address) === "IPv4" && !vips.includes(address));
      },
    });
  }

  release(service: LoadBalancedService, signal: AbortSignal): Promise<Outcome> {
    this.serving.forget(service.key);
    const served = hasServed(service);
    return this.#with(signal, {
      absent: () => (served ? Promise.reject(unavailable()) : done),
      present: async () => (!served && (await this.isBarred(signal)) ? done : this.removal.release(service, signal)),
    });
  }

  /** The one to use comes first. */
  async homesOf(service: LoadBalancedService, signal: AbortSignal): Promise<readonly Home[]> {
    const { loadBalancerID } = readSettings(service, this.parts.config).settings;
    return (await this.#finder.find(service, loadBalancerID, signal)).homes;
  }

  /** Whether the cloud user may not even list load balancers, and so has made none. */
  async isBarred(signal: AbortSignal): Promise<boolean> {
    try {
      await this.parts.balancers.load(signal);
      return false;
    } catch (error) {
      if (isForbidden(error)) return true;
      throw error;
    }
  }

  #with<T>(signal: AbortSignal, ways: { absent(): T | Promise<T>; present(): Promise<T> }): Promise<T> {
    const choose = async (): Promise<T> =>
      (await this.parts.cloud.hasService("octavia", signal)) ? ways.present() : ways.absent();
    return translating(choose());
  }
}

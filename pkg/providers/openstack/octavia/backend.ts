import { RefusedError, RetryLaterError } from "../../../cloudprovider/errors.ts";
import type {
  Handover,
  LoadBalancedService,
  LoadBalancer,
  LoadBalancerHost,
  Pending,
  Served,
} from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import { familyOf } from "../../../net/address.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { done, type Outcome } from "../../../runtime/outcome.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { translating } from "../errors.ts";
import { Balancers } from "./balancers.ts";
import { refusalOf } from "./creation.ts";
import { Finder, isForbidden } from "./finder.ts";
import { FloatingAddresses } from "./floating/addresses.ts";
import { publishedBy } from "./floating/ownership.ts";
import { Follower } from "./follower.ts";
import { type Measure, reconcileMetrics } from "./metrics.ts";
import { annotations } from "./model/annotations.ts";
import { readSettings } from "./model/settings.ts";
import type { Parts } from "./parts.ts";
import { secondVIP } from "./pass.ts";
import { Poll } from "./poll.ts";
import { RECORD, recordOn } from "./record.ts";
import { Removal } from "./removal.ts";
import { Resync } from "./resync.ts";
import { SecurityGroups } from "./security-groups/groups.ts";
import { Serving } from "./serving.ts";
import { describeTenants } from "./sharing.ts";
import { otherTenants } from "./tenancy.ts";
import { Trees } from "./trees.ts";

const DEFAULT_RESYNC_MS = 60_000;
/** A cloud can be upgraded under a running berth. */
const VERSION_MAX_AGE_MS = 3_600_000;

export interface OctaviaOptions {
  readonly cloud: OpenStack;
  readonly config: Parts["config"];
  readonly resyncIntervalMs?: number | undefined;
}

interface Running {
  readonly parts: Parts;
  readonly finder: Finder;
  readonly follower: Follower;
  readonly serving: Serving;
  readonly removal: Removal;
  readonly resync: Resync;
}

const unavailable = (): RefusedError =>
  new RefusedError(
    "OctaviaUnavailable",
    "the cloud's catalog has no load-balancer endpoint; check region and os-endpoint-type, or use the gateway back end",
  );

/** Out of sight is not gone, so such a Service waits until Octavia can be asked. */
const hasServed = ({ annotations: written, ingress, movingFrom }: LoadBalancedService): boolean =>
  written[RECORD] !== undefined || (ingress.length > 0 && !movingFrom);

/** Whether the cloud user may not even list load balancers, and so has made none. */
async function isBarred({ balancers }: Parts, signal: AbortSignal): Promise<boolean> {
  try {
    await balancers.load(signal);
    return false;
  } catch (error) {
    if (isForbidden(error)) return true;
    throw error;
  }
}

/** Serves each Service with an Octavia load balancer. */
export class OctaviaLoadBalancer implements LoadBalancer {
  readonly name = "octavia";
  readonly #options: OctaviaOptions;
  readonly #context: ProviderContext;
  readonly #measure: Measure;
  #running: Running | undefined;

  constructor(options: OctaviaOptions, context: ProviderContext) {
    this.#options = options;
    this.#context = { ...context, log: context.log.child({ backend: this.name }) };
    this.#measure = reconcileMetrics(context);
  }

  async run(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    const parts = this.#partsFor(host);
    const finder = new Finder(parts);
    const follower = new Follower(host, parts.clock);
    const serving = new Serving(parts, finder, follower);
    const removal = new Removal(parts, finder);
    const resync = new Resync(parts, serving, removal);
    this.#running = { parts, finder, follower, serving, removal, resync };
    await Promise.all([
      parts.poll.run((key) => host.requeue(key), signal),
      resync.run(this.#options.resyncIntervalMs ?? DEFAULT_RESYNC_MS, signal),
    ]);
    follower.stop();
  }

  recognizes(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    return this.#with(signal, {
      absent: () => false,
      async present({ finder, parts }) {
        const { loadBalancerID } = readSettings(service, parts.config).settings;
        if (loadBalancerID !== undefined) return true;
        return !(await isBarred(parts, signal)) && (await finder.find(service, undefined, signal)).homes.length > 0;
      },
    });
  }

  ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending> {
    this.#running?.resync.notePass();
    const operation = this.#running?.follower.takeTurn(service.key) ? "loadbalancer_update" : "loadbalancer_ensure";
    return this.#measure(operation, () =>
      this.#with(signal, {
        absent: () => Promise.reject(unavailable()),
        present: ({ serving }) => serving.ensure(service, signal, handover),
      }),
    );
  }

  handOver(service: LoadBalancedService, signal: AbortSignal): Promise<Handover | undefined> {
    return this.#with(signal, {
      absent: () => (service.annotations[RECORD] ? Promise.reject(unavailable()) : undefined),
      async present({ finder, parts }) {
        if (!hasServed(service) && (await isBarred(parts, signal))) return undefined;
        const { loadBalancerID } = readSettings(service, parts.config).settings;
        const [home] = (await finder.find(service, loadBalancerID, signal)).homes;
        const others = home ? describeTenants(otherTenants(home)) : "";
        if (home && (others || !home.owned)) {
          const whose = others ? `it shares with ${others}` : "was not made for it";
          throw new RefusedError(
            "MoveRefused",
            `its address is on the load balancer ${home.balancer.id}, which ${whose}`,
          );
        }
        return parts.floating.handOver(service, home?.balancer.vip_port_id, signal);
      },
    });
  }

  floats(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    const isHere = service.backend === this.name;
    return this.#with(signal, {
      absent: () => (isHere ? false : Promise.reject(unavailable())),
      async present({ finder, parts }) {
        const { settings, problems } = readSettings(service, parts.config);
        const refusal = isHere ? undefined : refusalOf(problems);
        if (refusal) throw refusal;
        const [home] = isHere ? (await finder.find(service, settings.loadBalancerID, signal)).homes : [];
        const published = publishedBy(service);
        if (!home || published.length === 0) return !settings.internal && service.families.includes("IPv4");
        const vips = [home.balancer.vip_address, secondVIP(service, home.balancer)?.ip_address];
        return published.some((address) => familyOf(address) === "IPv4" && !vips.includes(address));
      },
    });
  }

  release(service: LoadBalancedService, signal: AbortSignal): Promise<Outcome> {
    this.#running?.serving.forget(service.key);
    this.#running?.resync.notePass();
    const served = hasServed(service);
    return this.#measure("loadbalancer_delete", () =>
      this.#with(signal, {
        absent: () => (served ? Promise.reject(unavailable()) : done),
        present: async ({ removal, parts }) =>
          !served && (await isBarred(parts, signal)) ? done : removal.release(service, signal),
      }),
    );
  }

  /** A guest's ID annotation is its user's own. */
  traces(service: LoadBalancedService): readonly string[] {
    const id = recordOn(service)?.guest === false ? [annotations.loadBalancerID.name] : [];
    return [RECORD, annotations.loadBalancerAddress.name, ...id];
  }

  #with<T>(signal: AbortSignal, ways: { absent(): T | Promise<T>; present(running: Running): Promise<T> }): Promise<T> {
    const choose = async (): Promise<T> => {
      if (!this.#running) throw new RetryLaterError("the Octavia back end is starting", 1000);
      return (await this.#options.cloud.hasService("octavia", signal)) ? ways.present(this.#running) : ways.absent();
    };
    return translating(choose());
  }

  #partsFor(host: LoadBalancerHost): Parts {
    const { cloud, config } = this.#options;
    const context = { ...this.#context, cloud, services: () => host.services() };
    const balancers = new Balancers(cloud, context.clock);
    const version = new Snapshot(context.clock, (signal) => cloud.octavia.version(signal));
    return {
      ...context,
      config,
      host,
      balancers,
      trees: new Trees(cloud, balancers, context.clock),
      poll: new Poll(balancers, context),
      floating: new FloatingAddresses(context),
      groups: new SecurityGroups(context),
      version: (signal) => version.get(VERSION_MAX_AGE_MS, signal),
    };
  }
}

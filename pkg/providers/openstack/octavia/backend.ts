import { RetryLaterError } from "../../../cloudprovider/errors.ts";
import type { Forecast } from "../../../cloudprovider/forecast.ts";
import type {
  Handover,
  LoadBalancedService,
  LoadBalancer,
  LoadBalancerHost,
  Pending,
  Served,
  Work,
} from "../../../cloudprovider/loadbalancer.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Outcome } from "../../../runtime/outcome.ts";
import { translating } from "../errors.ts";
import { Balancers } from "./balancers.ts";
import { send } from "./changes.ts";
import { type Measure, reconcileMetrics } from "./metrics.ts";
import { annotations } from "./model/annotations.ts";
import { type Parts, partsIn } from "./parts.ts";
import { Passes } from "./passes.ts";
import { Rehearsal } from "./preview/rehearsal.ts";
import { RECORD, recordOn } from "./record.ts";
import { Resync } from "./resync.ts";
import { Trees } from "./trees.ts";

const DEFAULT_RESYNC_MS = 60_000;

export interface OctaviaOptions {
  readonly cloud: OpenStack;
  readonly config: Parts["config"];
  readonly resyncIntervalMs?: number | undefined;
}

/** Serves each Service with an Octavia load balancer. */
export class OctaviaLoadBalancer implements LoadBalancer {
  readonly name = "octavia";
  readonly #options: OctaviaOptions;
  readonly #context: ProviderContext;
  readonly #measure: Measure;
  #passes: Passes | undefined;
  #resync: Resync | undefined;
  #rehearsal: Rehearsal | undefined;

  constructor(options: OctaviaOptions, context: ProviderContext) {
    this.#options = options;
    this.#context = { ...context, log: context.log.child({ backend: this.name }) };
    this.#measure = reconcileMetrics(context);
  }

  async run(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    const passes = new Passes(this.#partsFor(host));
    const { parts, serving, removal, follower } = passes;
    this.#passes = passes;
    this.#resync = new Resync(parts, serving, removal);
    await Promise.all([
      parts.poll.run((key) => host.requeue(key), signal),
      this.#resync.run(this.#options.resyncIntervalMs ?? DEFAULT_RESYNC_MS, signal),
    ]);
    follower.stop();
  }

  async observe(host: LoadBalancerHost): Promise<void> {
    const { cloud, config } = this.#options;
    this.#rehearsal = new Rehearsal(cloud, { ...this.#context, config, host });
    this.#passes = this.#rehearsal.passes;
  }

  async preview(_: LoadBalancerHost, work: Work, signal: AbortSignal): Promise<readonly Forecast[]> {
    if (!this.#rehearsal) throw new Error("a preview of the Octavia back end must follow observe");
    return translating(this.#rehearsal.forecast(work, signal));
  }

  async recognizes(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    return this.#started().recognizes(service, signal);
  }

  ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending> {
    this.#resync?.notePass();
    const operation = this.#passes?.follower.takeTurn(service.key) ? "loadbalancer_update" : "loadbalancer_ensure";
    return this.#measure(operation, async () => this.#started().ensure(service, signal, handover));
  }

  async handOver(service: LoadBalancedService, signal: AbortSignal): Promise<Handover | undefined> {
    return this.#started().handOver(service, signal);
  }

  async floats(service: LoadBalancedService, signal: AbortSignal): Promise<boolean> {
    return this.#started().floats(service, signal);
  }

  release(service: LoadBalancedService, signal: AbortSignal): Promise<Outcome> {
    this.#resync?.notePass();
    return this.#measure("loadbalancer_delete", async () => this.#started().release(service, signal));
  }

  /** A guest's ID annotation is its user's own. */
  traces(service: LoadBalancedService): readonly string[] {
    const id = recordOn(service)?.guest === false ? [annotations.loadBalancerID.name] : [];
    return [RECORD, annotations.loadBalancerAddress.name, ...id];
  }

  #started(): Passes {
    if (!this.#passes) throw new RetryLaterError("the Octavia back end is starting", 1000);
    return this.#passes;
  }

  #partsFor(host: LoadBalancerHost): Parts {
    const { cloud, config } = this.#options;
    const { clock } = this.#context;
    const balancers = new Balancers(cloud, clock);
    return partsIn({
      ...this.#context,
      cloud,
      config,
      host,
      balancers,
      trees: new Trees(cloud, balancers, clock),
      send: (_, change, signal) => send(cloud.octavia, change, signal),
    });
  }
}

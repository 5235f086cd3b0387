import { RetryLaterError } from "../cloudprovider/errors.ts";
import type { Forecast } from "../cloudprovider/forecast.ts";
import type {
  EndpointsNeed,
  Handover,
  LoadBalancedService,
  LoadBalancer,
  LoadBalancerHost,
  Pending,
  Served,
  Work,
} from "../cloudprovider/loadbalancer.ts";
import { ConfigError } from "../config/error.ts";
import { describeError } from "../observability/logger.ts";
import { type Backoff, backoffDelay } from "../runtime/backoff.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { type Outcome, wait } from "../runtime/outcome.ts";
import { Gateways } from "./agents/gateways.ts";
import { lbaasTraces } from "./lbaas.ts";
import { type GatewayOptions, Placer } from "./placer.ts";
import { Rehearsal } from "./preview/rehearsal.ts";
import { PLACEMENT } from "./record.ts";

const RESTORE_RETRY: Backoff = { initialMs: 500, maxMs: 15_000 };
/** Every Service is queued again once the barrier has lifted, so this only paces the reports of why it has not. */
const BARRIER_WAIT_MS = 10_000;
export const NEEDS = { NodePort: "local", ClusterIP: "none", Pod: "pods" } as const;

/**
 * The gateway back end, and its cleanup barrier: until the cloud has been listed and every Service is back on its
 * address, nothing is placed, pushed or deleted.
 */
export class GatewayLoadBalancer implements LoadBalancer {
  readonly endpointsNeed: EndpointsNeed;
  readonly #options: GatewayOptions;
  readonly #env: Environment;
  #placer: Placer | undefined;
  #rehearsal: Rehearsal | undefined;
  #barrier = "reading the addresses in use from the cloud";

  constructor(options: GatewayOptions, env: Environment) {
    if (options.config.floatingIPs && !options.l3Ports.floatingIPs) {
      throw new ConfigError(["this cloud provider has no floating IPs; set gateway.floatingIPs to false"]);
    }
    this.endpointsNeed = NEEDS[options.config.backendLayer];
    this.#options = options;
    this.#env = env;
  }

  async run(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    const { config, clusterID } = this.#options;
    const gateways = new Gateways(config, this.#env, clusterID);
    const placer = new Placer({ ...this.#options, host, gateways }, this.#env);
    await this.#restore(placer, signal);
    if (signal.aborted) return;
    this.#placer = placer;
    // The others are queued by the outcome of the first push, which a pass over them all would only delay.
    for (const { key } of host.services()) if (!placer.knows(key)) host.requeue(key);
    await Promise.all([gateways.run(signal), placer.run(signal)]);
  }

  async observe(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    this.#rehearsal = new Rehearsal(this.#options, host, this.#env.clock);
    await this.#rehearsal.placer.restore(signal);
    this.#placer = this.#rehearsal.placer;
  }

  async preview(_: LoadBalancerHost, work: Work, signal: AbortSignal): Promise<readonly Forecast[]> {
    if (!this.#rehearsal) throw new Error("the gateway back end has observed nothing to preview");
    return this.#rehearsal.play(work, signal);
  }

  async recognizes(service: LoadBalancedService): Promise<boolean> {
    return this.#restored().knows(service.key);
  }

  async ensure(service: LoadBalancedService, signal: AbortSignal, handover?: Handover): Promise<Served | Pending> {
    return this.#placer?.ensure(service, signal, handover) ?? wait(BARRIER_WAIT_MS, this.#barrier);
  }

  async handOver(service: LoadBalancedService): Promise<Handover | undefined> {
    return this.#restored().handOver(service);
  }

  async floats(service: LoadBalancedService): Promise<boolean> {
    return this.#restored().floats(service);
  }

  async release(service: LoadBalancedService): Promise<Outcome> {
    return this.#placer?.release(service) ?? wait(BARRIER_WAIT_MS, this.#barrier);
  }

  traces(service: LoadBalancedService): readonly string[] {
    return [PLACEMENT, ...lbaasTraces(service)];
  }

  #restored(): Placer {
    if (!this.#placer) throw new RetryLaterError(this.#barrier, BARRIER_WAIT_MS);
    return this.#placer;
  }

  async #restore(placer: Placer, signal: AbortSignal): Promise<void> {
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await placer.restore(signal);
      } catch (cause) {
        if (signal.aborted) return;
        const error = describeError(cause);
        this.#barrier = `cannot read the addresses in use from the cloud: ${error}`;
        this.#env.log.error("Cannot read the addresses in use; changing nothing meanwhile", { error });
        await pause(this.#env.clock, backoffDelay(RESTORE_RETRY, failures), signal);
      }
    }
  }
}

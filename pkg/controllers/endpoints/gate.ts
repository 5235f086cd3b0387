import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import type { LoadBalancedService, LoadBalancer, LoadBalancerHost } from "../../cloudprovider/loadbalancer.ts";
import type { Config } from "../../config/config.ts";
import { whenAborted } from "../../runtime/signals.ts";
import type { EndpointDirectory, Obstacle } from "./directory.ts";

/**
 * What a back end needs of the endpoints. `pods`: it cannot work without them and their policies. `local`: it uses them
 * for policy `Local`, and can do without.
 */
export type Need = "pods" | "local" | "none";

export function needOf(backend: string, { gateway }: Config): Need {
  if (backend !== "gateway" || !gateway) return "local";
  return ({ NodePort: "local", ClusterIP: "none", Pod: "pods" } as const)[gateway.backendLayer];
}

/** Every Service is queued again when there is news, so this is only a backstop. */
const BACKSTOP_MS = 30_000;

/** Keeps a back end from starting until the caches that it needs have synced: it would take them for empty. */
export class Gate implements LoadBalancer {
  readonly handOver: LoadBalancer["handOver"];
  readonly floats: LoadBalancer["floats"];
  readonly #backend: LoadBalancer;
  readonly #need: Need;
  readonly #directory: EndpointDirectory;
  #obstacle: Obstacle | undefined = { kind: "loading" };

  constructor(backend: LoadBalancer, need: Need, directory: EndpointDirectory) {
    this.handOver = backend.handOver && (async (service, signal) => this.#open().handOver?.(service, signal));
    this.floats = backend.floats && (async (service, signal) => this.#open().floats?.(service, signal) ?? false);
    this.#backend = backend;
    this.#need = need;
    this.#directory = directory;
  }

  async run(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    this.#obstacle = this.#look(host);
    while (this.#obstacle) {
      let forget = (): void => {};
      await Promise.race([new Promise<void>((news) => (forget = this.#directory.onState(news))), whenAborted(signal)]);
      forget();
      if (signal.aborted) return;
      this.#obstacle = this.#look(host);
      // Later, so that a back end that may start has done so before it is asked anything.
      setImmediate(() => {
        for (const { key } of host.services()) host.requeue(key);
      });
    }
    await this.#backend.run(host, signal);
  }

  async recognizes(service: LoadBalancedService, signal: AbortSignal): ReturnType<LoadBalancer["recognizes"]> {
    return this.#open().recognizes(service, signal);
  }

  async ensure(...given: Parameters<LoadBalancer["ensure"]>): ReturnType<LoadBalancer["ensure"]> {
    return this.#open().ensure(...given);
  }

  async release(service: LoadBalancedService, signal: AbortSignal): ReturnType<LoadBalancer["release"]> {
    return this.#open().release(service, signal);
  }

  traces(service: LoadBalancedService): readonly string[] {
    return this.#backend.traces(service);
  }

  #look(host: LoadBalancerHost): Obstacle | undefined {
    if (this.#need === "pods") return this.#directory.prepare(true);
    const local = ({ externalTrafficPolicy, leaving }: LoadBalancedService): boolean =>
      externalTrafficPolicy === "Local" && !leaving;
    if (this.#need === "none" || !host.services().some(local)) return undefined;
    const obstacle = this.#directory.prepare(false);
    return obstacle?.kind === "loading" ? obstacle : undefined;
  }

  #open(): LoadBalancer {
    if (!this.#obstacle) return this.#backend;
    if (this.#obstacle.kind === "loading") throw new RetryLaterError("reading the cluster's endpoints", BACKSTOP_MS);
    const message = `nothing is changed until the pods behind Services can be seen: ${this.#obstacle.reason}`;
    throw new RefusedError("EndpointsUnavailable", message);
  }
}

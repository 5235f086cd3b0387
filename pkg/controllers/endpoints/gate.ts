import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Forecast } from "../../cloudprovider/forecast.ts";
import type { LoadBalancedService, LoadBalancer, LoadBalancerHost, Work } from "../../cloudprovider/loadbalancer.ts";
import { refusalText, serviceForecast } from "../../cloudprovider/service-forecast.ts";
import type { Clock } from "../../runtime/clock.ts";
import { whenAborted, withDeadline } from "../../runtime/signals.ts";
import type { EndpointDirectory, Obstacle } from "./directory.ts";

/** Every Service is queued again when there is news, so this is only a backstop. */
const BACKSTOP_MS = 30_000;
/** The caches retry a failed list for ever, and someone is waiting for a preview. */
const OBSERVE_MS = 20_000;

const blind = (reason: string): RefusedError =>
  new RefusedError("EndpointsUnavailable", `nothing is changed until the pods behind Services can be seen: ${reason}`);

/** Keeps a back end from starting until the caches that it needs have synced: it would take them for empty. */
export class Gate implements LoadBalancer {
  readonly handOver: LoadBalancer["handOver"];
  readonly floats: LoadBalancer["floats"];
  readonly preview: LoadBalancer["preview"];
  readonly #backend: LoadBalancer;
  readonly #directory: EndpointDirectory;
  readonly #clock: Clock;
  #obstacle: Obstacle | undefined = { kind: "loading" };

  constructor(backend: LoadBalancer, directory: EndpointDirectory, clock: Clock) {
    this.handOver = backend.handOver && (async (service, signal) => this.#open().handOver?.(service, signal));
    this.floats = backend.floats && (async (service, signal) => this.#open().floats?.(service, signal) ?? false);
    this.preview = backend.preview && ((host, work, signal) => this.#preview(host, work, signal));
    this.#backend = backend;
    this.#directory = directory;
    this.#clock = clock;
  }

  async run(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    this.#obstacle = this.#look(host);
    while (this.#obstacle) {
      await this.#news(signal);
      if (signal.aborted) return;
      this.#obstacle = this.#look(host);
      // Later, so that a back end that may start has done so before it is asked anything.
      setImmediate(() => {
        for (const { key } of host.services()) host.requeue(key);
      });
    }
    await this.#backend.run(host, signal);
  }

  async observe(host: LoadBalancerHost, signal: AbortSignal): Promise<void> {
    const deadline = { clock: this.#clock, ms: OBSERVE_MS, what: "reading the cluster's endpoints" };
    await withDeadline(deadline, signal, async (limited) => {
      while (this.#look(host)?.kind === "loading" && !limited.aborted) await this.#news(limited);
    });
    this.#obstacle = this.#look(host);
    if (!this.#obstacle) await this.#backend.observe?.(host, signal);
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

  async #preview(host: LoadBalancerHost, work: Work, signal: AbortSignal): Promise<readonly Forecast[]> {
    if (this.#obstacle?.kind !== "unavailable") return (await this.#open().preview?.(host, work, signal)) ?? [];
    const refusal = refusalText(blind(this.#obstacle.reason));
    const refused = [...work.ensure, ...work.release].map((service) => serviceForecast(service, [], [refusal]));
    if (!this.#directory.enabled) return refused;
    // The missing right is of whoever asks for the plan. berth-ccm may have it, and go ahead.
    return [...refused, { changes: [], warnings: [refusal] }].map((forecast) => ({ ...forecast, incomplete: true }));
  }

  async #news(signal: AbortSignal): Promise<void> {
    let forget = (): void => {};
    await Promise.race([new Promise<void>((news) => (forget = this.#directory.onState(news))), whenAborted(signal)]);
    forget();
  }

  #look(host: LoadBalancerHost): Obstacle | undefined {
    const need = this.#backend.endpointsNeed;
    if (need === "pods") return this.#directory.prepare(true);
    const local = ({ externalTrafficPolicy, leaving }: LoadBalancedService): boolean =>
      externalTrafficPolicy === "Local" && !leaving;
    if (need === "none" || !host.services().some(local)) return undefined;
    const obstacle = this.#directory.prepare(false);
    return obstacle?.kind === "loading" ? obstacle : undefined;
  }

  #open(): LoadBalancer {
    if (!this.#obstacle) return this.#backend;
    if (this.#obstacle.kind === "loading") throw new RetryLaterError("reading the cluster's endpoints", BACKSTOP_MS);
    throw blind(this.#obstacle.reason);
  }
}

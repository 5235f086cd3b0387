import type { EndpointsReading, EndpointsWatch, WatchOptions } from "../../cloudprovider/endpoints.ts";
import { type EndpointSlice, type Endpoints, endpointSlices, endpoints, SERVICE_NAME } from "../../kube/backends.ts";
import type { KubeClient } from "../../kube/client.ts";
import { keyOf } from "../../kube/resources.ts";
import type { Logger } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { whenAborted } from "../../runtime/signals.ts";
import { Feed } from "./feed.ts";
import { Isolation } from "./isolation.ts";
import { endpointsMembers, sliceMembers } from "./members.ts";
import { Subscriptions } from "./subscriptions.ts";

/** Why the endpoints cannot be told. */
export type Obstacle = Exclude<EndpointsReading, { readonly kind: "known" }>;

const STATE = "state";
const serviceTopic = (key: string): string => `service ${key}`;
const topicsOfSlice = ({ metadata: { namespace, labels } }: EndpointSlice): string[] => [
  serviceTopic(`${namespace}/${labels?.[SERVICE_NAME]}`),
];
const grant = (...kinds: string[]): string => `let berth-ccm's role list and watch ${kinds.join(" and ")}`;

/** Knows each Service's endpoints. A kind is read from the cluster only once somebody asks for what it holds. */
export class EndpointDirectory {
  readonly #log: Logger;
  readonly #subscriptions: Subscriptions;
  readonly #slices: Feed<EndpointSlice>;
  /** Stands in while the role forbids EndpointSlices. */
  readonly #fallback: Feed<Endpoints>;
  readonly #isolation: Isolation;
  #enabled = false;
  #lastSaid = "";

  constructor({ kube, clock, metrics, log }: Environment & { readonly kube: KubeClient }) {
    this.#log = log.child({ controller: "endpoints" });
    this.#subscriptions = new Subscriptions(this.#log);
    const onChange = (topic: string): void => this.#subscriptions.publish(topic);
    const parts = { kube, clock, metrics, log: this.#log, onChange, onState: () => this.#followState() };
    this.#slices = new Feed(endpointSlices, topicsOfSlice, parts);
    this.#fallback = new Feed(endpoints, (object) => [serviceTopic(keyOf(object))], parts);
    this.#isolation = new Isolation(parts);
  }

  /** Promises that `run` or `during` will be called. */
  enable(): void {
    this.#enabled = true;
  }

  get enabled(): boolean {
    return this.#enabled;
  }

  async run(signal: AbortSignal): Promise<void> {
    const feeds = [this.#slices, this.#fallback, this.#isolation.pods, this.#isolation.policies];
    const runs = feeds.map((feed) => feed.run());
    await whenAborted(signal);
    for (const feed of feeds) feed.stop();
    await Promise.all(runs);
  }

  /** In place of `run`: reads from the cluster only for as long as the work lasts. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const ended = new AbortController();
    const running = this.run(ended.signal);
    try {
      return await work();
    } finally {
      ended.abort();
      await running;
    }
  }

  /** Has the caches filled that such a reading needs, and says what still stands in its way. */
  prepare(policies: boolean): Obstacle | undefined {
    if (!this.#enabled) {
      return { kind: "unavailable", reason: "the endpoints controller is off; take -endpoints out of --controllers" };
    }
    const extras = policies ? [this.#isolation.pods, this.#isolation.policies] : [];
    for (const feed of [this.#slices, ...extras]) feed.want();
    const needed = [this.#slices.state === "forbidden" ? this.#fallback : this.#slices, ...extras];
    if (needed.some(({ state }) => state === "loading")) return { kind: "loading" };
    const missing = needed
      .filter(({ state }) => state === "forbidden")
      .map((feed) => (feed === this.#fallback ? this.#slices : feed).name);
    return missing.length > 0 ? { kind: "unavailable", reason: `a right is missing; ${grant(...missing)}` } : undefined;
  }

  /** Calls back when `prepare` may give another answer, until the returned function is called. */
  onState(listener: () => void): () => void {
    this.#subscriptions.set(listener, new Set([STATE]));
    return () => this.#subscriptions.delete(listener);
  }

  watch(key: string, { policies, onChange }: WatchOptions): EndpointsWatch {
    const listener = (): void => onChange();
    const read = (): EndpointsReading => {
      const topics = new Set([STATE, serviceTopic(key)]);
      const reading = this.prepare(policies) ?? this.#read(key, policies, topics);
      this.#subscriptions.set(listener, topics);
      return reading;
    };
    return { read, stop: () => this.#subscriptions.delete(listener) };
  }

  #read(key: string, policies: boolean, topics: Set<string>): EndpointsReading {
    const sliced = this.#slices.state === "synced";
    const members = sliced
      ? this.#slices.get(serviceTopic(key)).flatMap(sliceMembers)
      : this.#fallback.get(serviceTopic(key)).flatMap(endpointsMembers);
    return {
      kind: "known",
      firstFamilyOnly: sliced ? undefined : `Endpoints show only a Service's first family; ${grant(this.#slices.name)}`,
      ...(policies ? this.#isolation.apply(members, topics) : { endpoints: members, policyProblems: [] }),
    };
  }

  #followState(): void {
    const { state, name } = this.#slices;
    if (state === "forbidden") this.#fallback.want();
    if (state === "synced") this.#fallback.stop();
    this.#subscriptions.publish(STATE);

    if (state === "synced") this.#say("info", "Reading EndpointSlices");
    else if (this.#fallback.state === "forbidden")
      this.#say("warn", "May read neither EndpointSlices nor Endpoints", { fix: grant(name) });
    else if (this.#fallback.state === "synced") {
      const cost = "no terminating endpoints, no second IP family, and at most 1,000 endpoints a Service";
      this.#say("warn", "May not read EndpointSlices; reading Endpoints instead", { cost, fix: grant(name) });
    }
  }

  #say(level: "info" | "warn", message: string, fields: Record<string, string> = {}): void {
    if (message !== this.#lastSaid) this.#log[level](message, fields);
    this.#lastSaid = message;
  }
}

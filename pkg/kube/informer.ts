import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { describeError, type Logger } from "../observability/logger.ts";
import { type Backoff, backoffDelay } from "../runtime/backoff.ts";
import { type Clock, pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { DeadlineError, untilAborted, whenAborted } from "../runtime/signals.ts";
import type { KubeClient } from "./client.ts";
import { isForbidden, KubeError } from "./errors.ts";
import type { KubeObject } from "./objects.ts";
import { keyOf, type Resource } from "./resources.ts";

/** An object replaced under a new UID is reported as a deletion followed by a creation. */
export type ChangeHandler<T> = (previous: T | undefined, current: T | undefined) => void;

export interface InformerOptions {
  /** How long a watch may be silent before it is taken for dead. A live one gets a bookmark every minute. */
  readonly idleMs?: number;
  /** Is called, in place of a warning, each time the role forbids the first list. That list is still retried. */
  readonly onForbidden?: () => void;
}

const RETRY: Backoff = { initialMs: 250, maxMs: 10_000 };
/** A watch that ends sooner is not opened again at once, whatever ended it. */
const HEALTHY_WATCH_MS = 1000;
const IDLE_MS = 75_000;
const OBJECTS_PER_TURN = 250;

/** The versions of one kind are decimal numbers that grow, and may be too long for a `number`. */
const isAfter = (a: string, b: string): boolean => (a.length === b.length ? a > b : a.length > b.length);

/** A cache of every object of one kind, kept current by a list and then a watch. */
export class Informer<T extends KubeObject> {
  readonly #client: KubeClient;
  readonly #resource: Resource<T>;
  readonly #log: Logger;
  readonly #clock: Clock;
  readonly #options: InformerOptions;
  readonly #objects = new Map<string, T>();
  readonly #handlers: ChangeHandler<T>[] = [];
  readonly #listed = new AbortController();
  /** Keys observed since the latest list began: only for these can the cache know better than that list. */
  readonly #observed = new Set<string>();
  /** The cache holds every change up to this version. */
  #version = "";

  constructor(client: KubeClient, resource: Resource<T>, env: Environment, options: InformerOptions = {}) {
    this.#client = client;
    this.#resource = resource;
    this.#log = env.log.child({ resource: resource.plural });
    this.#clock = env.clock;
    this.#options = options;
  }

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  values(): IterableIterator<T> {
    return this.#objects.values();
  }

  /** Reports what the cache already holds as creations, and then each change, once the cache shows it. */
  onChange(handler: ChangeHandler<T>): void {
    this.#handlers.push(handler);
    for (const object of this.#objects.values()) this.#tell(handler, undefined, object);
  }

  /** Resolves once the first complete list is in the cache. Rejects if the signal aborts first. */
  synced(signal: AbortSignal): Promise<void> {
    return untilAborted(whenAborted(this.#listed.signal), signal);
  }

  /** Takes in the reply to one's own write, so that the next pass sees it even if the watch lags. */
  observe(object: T): void {
    const key = keyOf(object);
    if (!isAfter(object.metadata.resourceVersion, this.#version) || this.#holdsNewer(object)) return;
    this.#observed.add(key);
    this.#set(key, object);
  }

  /** Runs until the signal aborts. Every failure is logged and retried, and leaves the cache as it was. */
  async run(signal: AbortSignal): Promise<void> {
    let mustList = true;
    let failures = 0;
    while (!signal.aborted) {
      let watchedFrom: number | undefined;
      try {
        if (mustList) await this.#list(signal);
        mustList = false;
        watchedFrom = this.#clock.monotonic();
        await this.#watch(signal);
      } catch (error) {
        if (signal.aborted) return;
        // 410: the changes since our version are forgotten. 504: the server has not reached it, as after a restore.
        const outdated = error instanceof KubeError && (error.status === 410 || error.status === 504);
        const forbidden = isForbidden(error);
        const { onForbidden } = this.#options;
        // A role that allows lists and no watches still gets a cache that moves.
        mustList ||= outdated || forbidden;
        if (outdated) this.#log.info("The watch cannot resume; listing again", { error: describeError(error) });
        else if (forbidden && onForbidden && !this.#listed.signal.aborted) onForbidden();
        else if (error instanceof DeadlineError && !mustList) this.#log.info("The watch went silent; reconnecting");
        else this.#log.warn("Cannot read from the Kubernetes API; retrying", { error: describeError(error) });
      }
      const healthy = watchedFrom !== undefined && this.#clock.monotonic() - watchedFrom >= HEALTHY_WATCH_MS;
      failures = healthy ? 0 : failures + 1;
      if (!healthy) await pause(this.#clock, backoffDelay(RETRY, failures), signal);
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    this.#observed.clear();
    const { items, resourceVersion } = await this.#client.list(this.#resource, signal);
    this.#version = resourceVersion;
    const listed = new Map(items.map((object) => [keyOf(object), object]));
    let handled = 0;
    for (const key of new Set([...this.#objects.keys(), ...listed.keys()])) {
      const cachedVersion = this.#objects.get(key)?.metadata.resourceVersion ?? "";
      if (!(this.#observed.has(key) && isAfter(cachedVersion, resourceVersion))) this.#set(key, listed.get(key));
      if (++handled % OBJECTS_PER_TURN === 0) await yieldToEventLoop();
    }
    this.#listed.abort();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const from = { resourceVersion: this.#version, idleMs: this.#options.idleMs ?? IDLE_MS };
    for await (const event of this.#client.watch(this.#resource, from, signal)) {
      this.#version = event.resourceVersion;
      if (event.type === "BOOKMARK" || this.#holdsNewer(event.object)) continue;
      const key = keyOf(event.object);
      this.#observed.delete(key);
      this.#set(key, event.type === "DELETED" ? undefined : event.object);
    }
  }

  #holdsNewer(object: T): boolean {
    const cached = this.#objects.get(keyOf(object));
    return cached !== undefined && isAfter(cached.metadata.resourceVersion, object.metadata.resourceVersion);
  }

  #set(key: string, current: T | undefined): void {
    const previous = this.#objects.get(key);
    if (previous && current && previous.metadata.uid !== current.metadata.uid) {
      this.#set(key, undefined);
      this.#set(key, current);
      return;
    }
    if (previous?.metadata.resourceVersion === current?.metadata.resourceVersion) return;
    if (current) this.#objects.set(key, current);
    else this.#objects.delete(key);
    for (const handler of this.#handlers) this.#tell(handler, previous, current);
  }

  #tell(handler: ChangeHandler<T>, previous: T | undefined, current: T | undefined): void {
    try {
      handler(previous, current);
    } catch (error) {
      const name = (current ?? previous)?.metadata.name;
      this.#log.error("A change handler failed", { name, error: describeError(error) });
    }
  }
}

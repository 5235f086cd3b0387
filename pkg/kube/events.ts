import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import { describeError } from "../observability/logger.ts";
import { type Backoff, backoffDelay } from "../runtime/backoff.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { type Capacity, Shares } from "../runtime/shares.ts";
import { untilAborted } from "../runtime/signals.ts";
import type { KubeClient } from "./client.ts";
import { isConflict, isNotFound, KubeError } from "./errors.ts";
import type { Draft, Event, KubeObject } from "./objects.ts";
import { events } from "./resources.ts";

/** Neither method throws or waits: an event that cannot be delivered is logged and dropped. */
export interface Recorder {
  normal(object: KubeObject, reason: string, message: string): void;
  warning(object: KubeObject, reason: string, message: string): void;
}

/** One Event and its repeats. */
interface Series {
  event: Draft<Event>;
  stored: boolean;
}

const MOST_SERIES = 4096;
/** The last so many places of the backlog are kept for components that have fewer than `FEW` in it. */
const KEPT_SERIES = 512;
const FEW = 64;
const ONE_AT_A_TIME: Capacity = { limit: 1, kept: 0 };
const ATTEMPTS = 8;
const RETRY: Backoff = { initialMs: 500, maxMs: 10_000 };
/** Leaves room for a suffix within the 253 characters of a name. */
const LONGEST_NAME_PREFIX = 230;

/**
 * Writes Events one at a time in the background, so that they never crowd out the work that they describe. Components
 * take turns, so a flood from one neither delays nor displaces another's.
 */
export class Events {
  readonly #client: KubeClient;
  readonly #env: Environment;
  readonly #known = new LRUCache<string, Series>({ max: MOST_SERIES });
  /** Repeats that come while a series waits here cost no further request. */
  readonly #unsent = new Shares<Series>();
  readonly #abandon = new AbortController();
  #sending: Promise<void> | undefined;

  constructor(client: KubeClient, env: Environment) {
    this.#client = client;
    this.#env = env;
  }

  recorder(component: string): Recorder {
    return {
      normal: (object, reason, message) => this.#record(component, object, { type: "Normal", reason, message }),
      warning: (object, reason, message) => this.#record(component, object, { type: "Warning", reason, message }),
    };
  }

  /** Resolves once all that was recorded is sent. If the signal aborts first, it resolves too, and sending ends for good. */
  async flush(signal: AbortSignal): Promise<void> {
    await untilAborted(this.#sending ?? Promise.resolve(), signal).catch(() => this.#abandon.abort());
  }

  #record(component: string, object: KubeObject, note: Pick<Event, "type" | "reason" | "message">): void {
    const { name, namespace, uid } = object.metadata;
    const now = new Date(this.#env.clock.now()).toISOString();
    const key = JSON.stringify([component, uid, note.type, note.reason, note.message]);
    const prefix = name.slice(0, LONGEST_NAME_PREFIX).replace(/[.-]+$/, "");
    const series = this.#known.get(key) ?? {
      stored: false,
      event: {
        ...note,
        metadata: { name: `${prefix}.${randomBytes(8).toString("hex")}`, namespace: namespace ?? "default" },
        involvedObject: { apiVersion: object.apiVersion, kind: object.kind, name, namespace, uid },
        source: { component },
        reportingComponent: component,
        count: 0,
        firstTimestamp: now,
        lastTimestamp: now,
      },
    };
    series.event = { ...series.event, count: series.event.count + 1, lastTimestamp: now };
    this.#known.set(key, series);
    if (this.#unsent.has(component, series)) return;
    const room = this.#unsent.count(component) < FEW ? MOST_SERIES : MOST_SERIES - KEPT_SERIES;
    if (this.#unsent.count() >= room) {
      this.#drop(series, "too many events are waiting");
      return;
    }
    this.#unsent.add(component, series);
    this.#sending ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    for (let next = this.#unsent.start(ONE_AT_A_TIME); next; next = this.#unsent.start(ONE_AT_A_TIME)) {
      await this.#send(next.item, this.#abandon.signal);
      this.#unsent.finish(next.kind);
    }
    this.#sending = undefined;
  }

  async #send(series: Series, signal: AbortSignal): Promise<void> {
    for (let attempt = 1; !signal.aborted; attempt++) {
      try {
        return await this.#write(series, signal);
      } catch (error) {
        const refused = error instanceof KubeError && error.status < 500 && ![401, 409, 429].includes(error.status);
        if (refused || attempt === ATTEMPTS) return this.#drop(series, describeError(error));
        // The reply to an earlier attempt was lost, but the Event is there.
        if (isConflict(error)) series.stored = true;
        await pause(this.#env.clock, backoffDelay(RETRY, attempt), signal);
      }
    }
  }

  async #write(series: Series, signal: AbortSignal): Promise<void> {
    const { metadata, count, lastTimestamp } = series.event;
    if (series.stored) {
      try {
        await this.#client.patch(events, metadata, { type: "merge", body: { count, lastTimestamp } }, signal);
        return;
      } catch (error) {
        // Events expire after an hour.
        if (!isNotFound(error)) throw error;
      }
    }
    await this.#client.create(events, series.event, signal);
    series.stored = true;
  }

  #drop({ event: { involvedObject, reason, message } }: Series, error: string): void {
    this.#env.log.warn("Dropped an event", { object: involvedObject.name, reason, event: message, error });
  }
}

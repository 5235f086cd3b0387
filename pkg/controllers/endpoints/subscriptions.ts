import { describeError, type Logger } from "../../observability/logger.ts";
import { MultiMap } from "./multimap.ts";

export type Listener = () => void;

/** Who is to hear of which topics. A change that concerns nobody costs one look-up. */
export class Subscriptions {
  readonly #log: Logger;
  readonly #topics = new Map<Listener, ReadonlySet<string>>();
  readonly #listeners = new MultiMap<Listener>();
  readonly #due = new Set<Listener>();

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Replaces the listener's topics. */
  set(listener: Listener, topics: ReadonlySet<string>): void {
    for (const topic of this.#topics.get(listener) ?? []) this.#listeners.delete(topic, listener);
    for (const topic of topics) this.#listeners.add(topic, listener);
    this.#topics.set(listener, topics);
  }

  delete(listener: Listener): void {
    this.set(listener, new Set());
    this.#topics.delete(listener);
    this.#due.delete(listener);
  }

  /** Changes that arrive together are announced once. */
  publish(topic: string): void {
    for (const listener of this.#listeners.get(topic)) {
      if (this.#due.size === 0) setImmediate(() => this.#announce());
      this.#due.add(listener);
    }
  }

  #announce(): void {
    for (const listener of this.#due) {
      this.#due.delete(listener);
      try {
        listener();
      } catch (error) {
        this.#log.error("A change handler failed", { error: describeError(error) });
      }
    }
  }
}

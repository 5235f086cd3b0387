import type { KubeClient } from "../kube/client.ts";
import { Events } from "../kube/events.ts";
import type { Environment } from "../runtime/environment.ts";

const FLUSH_MS = 2000;

/** One sender of Events for each account. They outlive the controllers, so that no standby waits for a backlog. */
export class EventSenders {
  readonly #env: Environment;
  readonly #senders = new Map<KubeClient, Events>();

  constructor(env: Environment) {
    this.#env = env;
  }

  of(kube: KubeClient): Events {
    const events = this.#senders.get(kube) ?? new Events(kube, this.#env);
    this.#senders.set(kube, events);
    return events;
  }

  /** Sends what it can in a short while, and drops the rest. */
  async flush(): Promise<void> {
    await Promise.all(Array.from(this.#senders.values(), (events) => events.flush(AbortSignal.timeout(FLUSH_MS))));
  }
}

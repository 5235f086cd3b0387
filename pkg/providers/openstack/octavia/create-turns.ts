import type { Pending } from "../../../cloudprovider/loadbalancer.ts";
import { wait } from "../../../runtime/outcome.ts";

/** Octavia takes a project's creates in turn. More would only wait there until they time out, and then land late. */
const AT_ONCE = 4;
/** Each create that ends queues the next Service, so this is only for when that one no longer wants its turn. */
const BACKSTOP_MS = 10_000;

/** Lets a few Services create at a time. The others hold no worker meanwhile, so a burst delays no edit or deletion. */
export class CreateTurns {
  readonly #requeue: (key: string) => void;
  readonly #waiting = new Set<string>();
  #running = 0;

  constructor(requeue: (key: string) => void) {
    this.#requeue = requeue;
  }

  async take(key: string, create: () => Promise<Pending>): Promise<Pending> {
    if (this.#running >= AT_ONCE) {
      this.#waiting.add(key);
      return wait(BACKSTOP_MS, "other Services' load balancers are being created first");
    }
    this.#waiting.delete(key);
    this.#running++;
    try {
      return await create();
    } finally {
      this.#running--;
      const [next] = this.#waiting;
      if (next !== undefined && this.#waiting.delete(next)) this.#requeue(next);
    }
  }
}

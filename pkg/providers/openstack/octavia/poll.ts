import type { Pending } from "../../../cloudprovider/loadbalancer.ts";
import { describeError } from "../../../observability/logger.ts";
import { pause } from "../../../runtime/clock.ts";
import type { Environment } from "../../../runtime/environment.ts";
import { wait } from "../../../runtime/outcome.ts";
import { type Balancer, type Balancers, isPending } from "./balancers.ts";

const SHORTEST_GAP_MS = 1000;
/** The longest that a load balancer is `ACTIVE` unseen, besides the read itself. */
const LONGEST_GAP_MS = 5000;
/** The poll queues a Service again when its wait is over, so this is only a backstop. */
const BACKSTOP_MS = 60_000;

interface Waiters {
  readonly since: number;
  readonly building: boolean;
  readonly keys: Set<string>;
}

/** One poll for all busy load balancers. The longer they have all taken, the less often it asks. */
export class Poll {
  readonly #balancers: Balancers;
  readonly #env: Environment;
  readonly #waiting = new Map<string, Waiters>();
  #lastLook = -Infinity;
  #news = new AbortController();

  constructor(balancers: Balancers, env: Environment) {
    this.#balancers = balancers;
    this.#env = env;
  }

  /** Has the Service queued again once the load balancer is busy no more. */
  until({ id, provisioning_status }: Balancer, key: string): Pending {
    const building = provisioning_status === "PENDING_CREATE";
    const waiters = this.#waiting.get(id) ?? { since: this.#env.clock.monotonic(), building, keys: new Set() };
    if (this.#waiting.size === 0) this.#lastLook = waiters.since;
    waiters.keys.add(key);
    this.#waiting.set(id, waiters);
    this.#news.abort();
    return wait(BACKSTOP_MS, `Octavia's load balancer ${id} is ${provisioning_status}`);
  }

  async run(wake: (key: string) => void, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#env;
    signal.addEventListener("abort", () => this.#news.abort(), { once: true });
    while (!signal.aborted) {
      this.#news = new AbortController();
      const ms = this.#nextLook() - clock.monotonic();
      if (ms > 0) {
        await pause(clock, ms, this.#news.signal);
        continue;
      }
      await this.#look(signal).catch((error: unknown) => {
        if (!signal.aborted) log.warn("Cannot see how busy load balancers stand", { error: describeError(error) });
      });
      this.#lastLook = clock.monotonic();
      for (const [id, { keys }] of this.#waiting) {
        const balancer = this.#balancers.peek(id);
        if (balancer && isPending(balancer)) continue;
        this.#waiting.delete(id);
        for (const key of keys) wake(key);
      }
    }
  }

  #nextLook(): number {
    if (this.#waiting.size === 0) return Infinity;
    const waits = [...this.#waiting.values()];
    // A build seldom overtakes an earlier one, so a burst of them is no reason to look more often.
    const firstBuild = waits.find(({ building }) => building);
    const youngest = Math.max(...waits.filter((one) => !one.building || one === firstBuild).map(({ since }) => since));
    const gap = Math.min(Math.max(this.#lastLook - youngest, SHORTEST_GAP_MS), LONGEST_GAP_MS);
    return this.#lastLook + gap;
  }

  async #look(signal: AbortSignal): Promise<void> {
    const [only, ...others] = this.#waiting.keys();
    if (only !== undefined && others.length === 0) await this.#balancers.get(only, 0, signal);
    else await this.#balancers.refresh(signal);
  }
}

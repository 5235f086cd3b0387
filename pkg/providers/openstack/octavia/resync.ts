import { describeError } from "../../../observability/logger.ts";
import { pause } from "../../../runtime/clock.ts";
import { periodically } from "../../../runtime/loop.ts";
import { isForbidden } from "./finder.ts";
import { collect } from "./orphans.ts";
import type { Parts } from "./parts.ts";
import type { Removal } from "./removal.ts";
import type { Serving } from "./serving.ts";
import { markedBy } from "./tenancy.ts";

/** For how long after a pass one of its calls may still land. */
const AFTERMATH_MS = 600_000;

/**
 * Lists everything anew once a period and queues every Service, whose pass then repairs what was changed by hand. It
 * also collects what no Service claims. A list that fails ends the round.
 */
export class Resync {
  readonly #parts: Parts;
  readonly #serving: Serving;
  readonly #removal: Removal;
  /** The last round found no Service and nothing marked, so there is nothing to watch until one comes. */
  #idle = false;
  #lastPass = -Infinity;

  constructor(parts: Parts, serving: Serving, removal: Removal) {
    this.#parts = parts;
    this.#serving = serving;
    this.#removal = removal;
  }

  /** The first round comes after one period: at the start, the Services' own passes read all that there is. */
  async run(intervalMs: number, signal: AbortSignal): Promise<void> {
    await pause(this.#parts.clock, intervalMs, signal);
    await periodically({ what: "Checking Octavia for drift", intervalMs }, this.#parts, signal, () =>
      this.#round(signal),
    );
  }

  /** Keeps the rounds going: a Service can come and go between two, and its create call can land after it has gone. */
  notePass(): void {
    this.#idle = false;
    this.#lastPass = this.#parts.clock.monotonic();
  }

  async #round(signal: AbortSignal): Promise<void> {
    const { cloud, host, balancers, trees, floating, groups, cluster, clock } = this.#parts;
    const keys = host
      .services()
      .filter(({ backend, movingFrom }) => backend === "octavia" || movingFrom === "octavia")
      .map(({ key }) => key);
    const marked = () => balancers.all().filter((balancer) => markedBy(balancer, cluster) === "us");
    if (keys.length === 0 && this.#idle && marked().length === 0) return;
    if (!(await cloud.hasService("octavia", signal))) return;
    this.#idle = false;
    try {
      await balancers.refresh(signal);
    } catch (error) {
      this.#idle = keys.length === 0 && isForbidden(error);
      if (this.#idle) return;
      throw error;
    }
    const empty = keys.length === 0 && marked().length === 0;
    if (!empty) await trees.refresh(signal);
    const complete = [
      await this.#attempt("floating IPs", floating.resync(signal), signal),
      await this.#attempt("security groups", groups.resync(signal), signal),
    ];
    this.#serving.expire();
    for (const key of keys) host.requeue(key);
    for (const balancer of marked()) {
      await this.#attempt(balancer.id, collect(this.#parts, this.#removal, balancer, signal), signal);
    }
    this.#idle = empty && complete.every(Boolean) && clock.monotonic() - this.#lastPass > AFTERMATH_MS;
  }

  /** One leftover that cannot be deleted must not stop the repair of everything else. */
  async #attempt(what: string, work: Promise<void>, signal: AbortSignal): Promise<boolean> {
    try {
      await work;
      return true;
    } catch (error) {
      signal.throwIfAborted();
      this.#parts.log.error("Cannot check for leftovers", { of: what, error: describeError(error) });
      return false;
    }
  }
}

import type { World } from "../world.ts";

/** Work that Octavia has accepted. */
interface Job {
  balancer: { name: string };
  finish(failed: boolean): void;
}

/** Octavia's worker, and the handles that tests have on it. */
export class Provisioning {
  readonly #jobs = new Set<Job & { since: number; failed: boolean }>();
  readonly #holds = new Set<RegExp>();
  readonly #failures: RegExp[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Load balancers whose name matches stay `PENDING_*` until the returned function is called. */
  hold(name = /(?:)/) {
    this.catchUp();
    const own = new RegExp(name);
    this.#holds.add(own);
    return () => void this.#holds.delete(own);
  }

  /**
   * The next write accepted for a load balancer whose name matches ends in `ERROR`. As in Octavia, a write to a child
   * leaves the child in `ERROR` and the load balancer `ACTIVE`.
   */
  failNext(name = /(?:)/) {
    this.#failures.push(name);
  }

  /** Ends at once all work that is not held. */
  finish() {
    this.catchUp(0);
  }

  add(job: Job) {
    const index = this.#failures.findIndex((name) => name.test(job.balancer.name));
    if (index >= 0) this.#failures.splice(index, 1);
    this.#jobs.add({ ...job, since: this.#world.now(), failed: index >= 0 });
  }

  catchUp(afterMs = this.#world.settings.provisionMs) {
    for (const job of this.#jobs) {
      if (this.#world.now() < job.since + afterMs) continue;
      if ([...this.#holds].some((name) => name.test(job.balancer.name))) continue;
      this.#jobs.delete(job);
      job.finish(job.failed);
    }
  }
}

import { LeaseLostError } from "../../pkg/kube/election.ts";
import { describeError } from "../../pkg/observability/logger.ts";
import type { StageClock } from "./clock.ts";
import { type Deployment, Instance } from "./instance.ts";
import type { Journal } from "./journal.ts";

/** The instances of berth-ccm in one replay, oldest first. It restarts them as a kubelet would. */
export class Fleet {
  /** Why instances ended by themselves, other than for a lost Lease. */
  readonly exits: string[] = [];
  readonly #instances: Instance[] = [];
  readonly #clock: StageClock;
  readonly #journal: Journal;

  constructor(clock: StageClock, journal: Journal) {
    this.#clock = clock;
    this.#journal = journal;
  }

  get alive() {
    return this.#instances.filter(({ state }) => state !== "dead");
  }

  get running() {
    return this.#instances.filter(({ state }) => state === "running");
  }

  start(deployment: Deployment) {
    const instance = new Instance(`berth-${this.#instances.length + 1}`, deployment, this.#clock);
    this.#instances.push(instance);
    this.#journal.note(instance.name, `starts for ${deployment.cluster}`);
    instance.run(this.#journal).catch((error) => this.#exited(instance, error));
    return instance;
  }

  /** Its Leases go too, so that the next instance meets the cloud's unfinished work at once. */
  async kill(instance: Instance) {
    this.#journal.note(instance.name, "is killed");
    instance.kill();
    const { server } = instance.deployment;
    const heldByOthers = this.alive.flatMap((other) => (other.deployment.server === server ? [...other.leases] : []));
    for (const lease of instance.leases) if (!heldByOthers.includes(lease)) await server.remove(lease);
  }

  async killAll() {
    for (const instance of this.alive) await this.kill(instance);
  }

  #exited(instance: Instance, error: unknown) {
    if (instance.state === "dead") return;
    this.#journal.note(instance.name, `exits: ${describeError(error)}`);
    instance.kill();
    if (!(error instanceof LeaseLostError)) this.exits.push(describeError(error));
    else if (!this.alive.some(({ deployment }) => deployment === instance.deployment)) this.start(instance.deployment);
  }
}

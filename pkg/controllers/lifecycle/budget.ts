import type { NodeLifecycleConfig } from "../../config/config.ts";
import type { Clock } from "../../runtime/clock.ts";

/** The cap on deletions in any window. It counts this process's own. */
export class DeletionBudget {
  readonly #limits: NodeLifecycleConfig["maxDeletions"];
  readonly #clock: Clock;
  /** By UID, so that asking again after a lost reply counts once. */
  readonly #spentAt = new Map<string, number>();

  constructor(limits: NodeLifecycleConfig["maxDeletions"], clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
  }

  /** Whether the Node may go now. Those deleted in the window still count as Nodes, or the cap would shrink with use. */
  allows(uid: string, nodeCount: number): boolean {
    const { count, percent, windowMs } = this.#limits;
    for (const [spentOn, at] of this.#spentAt) {
      if (this.#clock.monotonic() - at >= windowMs) this.#spentAt.delete(spentOn);
    }
    const spent = this.#spentAt.size;
    return this.#spentAt.has(uid) || spent < Math.max(count, Math.floor(((nodeCount + spent) * percent) / 100));
  }

  spend(uid: string): void {
    this.#spentAt.set(uid, this.#clock.monotonic());
  }

  /** For a deletion that certainly did not happen. */
  refund(uid: string): void {
    this.#spentAt.delete(uid);
  }
}

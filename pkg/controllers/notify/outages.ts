import type { Node } from "../../kube/objects.ts";
import type { Clock } from "../../runtime/clock.ts";
import { isReady } from "../node/state.ts";

interface Outage {
  readonly since: number;
  readonly cancel: () => void;
  overdue: boolean;
}

/** Times the Nodes that are not Ready. A new leader cannot know what it did not see, and so waits in full. */
export class Outages {
  readonly #clock: Clock;
  readonly #downAfterMs: number;
  readonly #onOverdue: (name: string) => void;
  readonly #byName = new Map<string, Outage>();

  constructor(clock: Clock, downAfterMs: number, onOverdue: (name: string) => void) {
    this.#clock = clock;
    this.#downAfterMs = downAfterMs;
    this.#onOverdue = onOverdue;
  }

  /** Takes each change of a Node, with undefined for its deletion. */
  note(name: string, node: Node | undefined): void {
    const known = this.#byName.get(name);
    if (!node || isReady(node)) {
      known?.cancel();
      this.#byName.delete(name);
    } else if (!known) {
      const cancel = this.#clock.after(this.#downAfterMs, () => {
        outage.overdue = true;
        this.#onOverdue(name);
      });
      const outage: Outage = { since: this.#clock.monotonic(), cancel, overdue: false };
      this.#byName.set(name, outage);
    }
  }

  /** Undefined for a Node that is Ready or gone. */
  of(name: string): { readonly ms: number; readonly overdue: boolean } | undefined {
    const outage = this.#byName.get(name);
    return outage && { ms: this.#clock.monotonic() - outage.since, overdue: outage.overdue };
  }

  close(): void {
    for (const { cancel } of this.#byName.values()) cancel();
  }
}

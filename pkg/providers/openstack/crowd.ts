import type { Clock } from "../../runtime/clock.ts";
import { untilAborted } from "../../runtime/signals.ts";

/** This many callers in a window go on at once. */
const UNHINDERED = { count: 3, windowMs: 3000 };
/** Further ones wait for company: until there are this many, or for this long. */
const GATHER = { count: 24, ms: 500 };

interface Group {
  size: number;
  readonly left: Promise<void>;
  leave(): void;
}

/** Tells a lone caller, who is cheapest served alone, from a crowd that had better share one listing. */
export class CrowdGate {
  readonly #clock: Clock;
  #unhindered: number[] = [];
  #gathering: Group | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The members of a crowd pass in the same instant, so that they can share their next read. */
  async pass(signal: AbortSignal): Promise<"alone" | "crowd"> {
    const now = this.#clock.monotonic();
    this.#unhindered = this.#unhindered.filter((at) => now - at < UNHINDERED.windowMs);
    if (this.#unhindered.length < UNHINDERED.count) {
      this.#unhindered.push(now);
      return "alone";
    }
    this.#gathering ??= this.#gather();
    const group = this.#gathering;
    if (++group.size === GATHER.count) group.leave();
    await untilAborted(group.left, signal);
    return group.size > UNHINDERED.count ? "crowd" : "alone";
  }

  #gather(): Group {
    let leave = (): void => {};
    const left = new Promise<void>((resolve) => {
      const cancel = this.#clock.after(GATHER.ms, () => leave());
      leave = () => {
        cancel();
        this.#gathering = undefined;
        resolve();
      };
    });
    return { size: 0, left, leave };
  }
}

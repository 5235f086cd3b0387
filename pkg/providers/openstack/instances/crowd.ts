import type { Clock } from "../../../runtime/clock.ts";
import { untilAborted } from "../../../runtime/signals.ts";

/** This many callers in a window go on at once. */
const UNHINDERED = { count: 3, windowMs: 3000 };
/** Further ones wait for company: until there are as many as the node controller has workers, or for this long. */
const GATHER = { count: 32, ms: 500 };
/** After one has waited in vain, this many go on at once, provided that each comes after the last has left. */
const SINGLE_FILE = 20;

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
  /** Members of crowds that have passed and are not done yet. */
  #inside = 0;
  /** Lone callers that are not done yet. */
  #alone = 0;
  /** How many more may pass in single file. */
  #singleFile = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The members of a crowd start in the same instant, so that they can share their next read. */
  async serve<T>(ways: { alone(): Promise<T>; together(): Promise<T> }, signal: AbortSignal): Promise<T> {
    const now = this.#clock.monotonic();
    this.#unhindered = this.#unhindered.filter((at) => now - at < UNHINDERED.windowMs);
    const calm = this.#inside === 0 && !this.#gathering;
    if (!calm || this.#alone > 0) this.#singleFile = 0;
    if (calm && (this.#unhindered.length < UNHINDERED.count || this.#singleFile > 0)) {
      this.#singleFile = Math.max(this.#singleFile - 1, 0);
      this.#unhindered.push(now);
      return this.#serveAlone(ways);
    }
    this.#gathering ??= this.#gather();
    const group = this.#gathering;
    if (++group.size === GATHER.count) group.leave();
    await untilAborted(group.left, signal);
    if (group.size === 1) this.#singleFile = SINGLE_FILE;
    if (group.size <= UNHINDERED.count) return this.#serveAlone(ways);
    this.#inside++;
    try {
      return await ways.together();
    } finally {
      this.#inside--;
      // Whoever comes next is probably one of this crowd, back with another Node.
      this.#unhindered = Array.from({ length: UNHINDERED.count }, () => this.#clock.monotonic());
    }
  }

  async #serveAlone<T>(ways: { alone(): Promise<T> }): Promise<T> {
    this.#alone++;
    try {
      return await ways.alone();
    } finally {
      this.#alone--;
    }
  }

  #gather(): Group {
    let open = (): void => {};
    // Those inside come back with their next Nodes. Waiting for them keeps the workers in one crowd.
    const onTime = (): void => {
      if (this.#inside > 0) cancel = this.#clock.after(GATHER.ms, onTime);
      else group.leave();
    };
    let cancel = this.#clock.after(GATHER.ms, onTime);
    const group: Group = {
      size: 0,
      left: new Promise((resolve) => {
        open = resolve;
      }),
      leave: () => {
        cancel();
        this.#gathering = undefined;
        open();
      },
    };
    return group;
  }
}

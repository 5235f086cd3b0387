import type { Clock } from "../../runtime/clock.ts";

/** Whether the target is well, or undefined if that could not be found out. Never rejects. */
type Check = (target: string, thorough: boolean) => Promise<boolean | undefined>;

const MAX_CHECKS_PER_SECOND = 1000;
const MAX_CHECKS_AT_ONCE = 500;
const TICK_MS = 20;
const CHECKS_PER_TICK = (MAX_CHECKS_PER_SECOND * TICK_MS) / 1000;
/** A tick that comes late shows a busy process or host. Checks then rest, so that they never crowd out requests. */
const REST = { afterMs: 5, times: 8, atMostMs: 500 };

interface Options {
  readonly intervalMs: number;
  /** How many checks in a row change a target's state. */
  readonly failures: number;
  readonly clock: Clock;
  readonly check: Check;
  /** Told when a target has gone down or come back. */
  readonly changed: (target: string) => void;
}

/**
 * Checks each target once an interval, or as often as the limits allow. A target starts up. A result that
 * differs from its state is a doubt, and the checks that settle it come sooner and go ahead of all others.
 */
export class Monitor {
  readonly #options: Options;
  readonly #down = new Set<string>();
  /** When each waiting target is due. All in one queue wait equally long, so each is in order. */
  readonly #routine = new Map<string, number>();
  readonly #doubted = new Map<string, number>();
  readonly #doubts = new Map<string, number>();
  /** The check under way for each target. One that is not here when it ends no longer counts. */
  readonly #checking = new Map<string, Promise<boolean | undefined>>();
  #running = 0;
  #cancelTick: (() => void) | undefined;

  constructor(options: Options) {
    this.#options = options;
  }

  isDown(target: string): boolean {
    return this.#down.has(target);
  }

  /** For a target that is not being checked yet. */
  add(target: string): void {
    this.#enqueue(this.#routine, target, this.#options.intervalMs);
  }

  remove(target: string): void {
    for (const all of [this.#down, this.#routine, this.#doubted, this.#doubts, this.#checking]) all.delete(target);
  }

  stop(): void {
    for (const all of [this.#routine, this.#doubted, this.#checking]) all.clear();
    this.#cancelTick?.();
    this.#cancelTick = undefined;
  }

  #enqueue(queue: Map<string, number>, target: string, delayMs: number): void {
    const { clock } = this.#options;
    queue.set(target, Math.round(clock.monotonic() + delayMs));
    if (!this.#cancelTick) this.#tickIn(TICK_MS);
  }

  #tickIn(ms: number): void {
    const { clock } = this.#options;
    const expected = clock.monotonic() + ms;
    this.#cancelTick = clock.after(ms, () => this.#tick(clock.monotonic() - expected));
  }

  #tick(lateMs: number): void {
    const now = this.#options.clock.monotonic();
    let allowance = Math.min(CHECKS_PER_TICK, MAX_CHECKS_AT_ONCE - this.#running);
    for (const queue of [this.#doubted, this.#routine]) {
      for (const [target, due] of queue) {
        if (due > now || allowance-- <= 0) break;
        queue.delete(target);
        void this.#check(target);
      }
    }
    this.#cancelTick = undefined;
    // A few backends cost too little to matter, and should be checked on time however busy the host is.
    const resting = allowance <= 0 && lateMs > REST.afterMs;
    if (this.#doubted.size + this.#routine.size === 0) return;
    this.#tickIn(resting ? Math.min(lateMs * REST.times, REST.atMostMs) : TICK_MS);
  }

  async #check(target: string): Promise<void> {
    const { intervalMs, failures, check, changed } = this.#options;
    const doubts = this.#doubts.get(target) ?? 0;
    const decisive = doubts + 1 >= failures;
    const checking = check(target, decisive || this.#down.has(target));
    this.#checking.set(target, checking);
    this.#running++;
    const well = await checking;
    this.#running--;
    if (this.#checking.get(target) !== checking) return;
    this.#checking.delete(target);

    const differs = well === this.#down.has(target);
    if (differs && !decisive) {
      this.#doubts.set(target, doubts + 1);
      return this.#enqueue(this.#doubted, target, intervalMs / 4);
    }
    this.#doubts.delete(target);
    this.#enqueue(this.#routine, target, intervalMs);
    if (!differs) return;
    if (well) this.#down.delete(target);
    else this.#down.add(target);
    changed(target);
  }
}

import type { Clock } from "../../runtime/clock.ts";
import type { Answer, Position } from "../../wire/messages.ts";

/** Longer than a deposed leader goes on running, and than several of a live leader's heartbeats. */
const TAKEOVER_MS = 15_000;

/** Where this leader stands with one gateway process. */
export class Session {
  readonly #clock: Clock;
  #instance = "";
  #term: number;
  #sequence = 0;
  #base: number | undefined;
  #rival: { readonly generation: string; readonly since: number } | undefined;

  /** The term is the time at which leadership began, so a later leader's is higher with nothing stored. */
  constructor(clock: Clock) {
    this.#clock = clock;
    this.#term = Math.floor(clock.now());
  }

  /** The last request that brought the gateway up to date. Undefined when it needs a full table. */
  get base(): number | undefined {
    return this.#base;
  }

  /** The position of a new request. */
  next(): Position {
    return { instance: this.#instance, term: this.#term, sequence: ++this.#sequence };
  }

  /** The last request brought the gateway up to date. */
  settle(): void {
    this.#base = this.#sequence;
  }

  learn({ result, gateway }: Answer): void {
    if (result !== "superseded") this.#rival = undefined;
    if (gateway === undefined) return;
    this.#instance = gateway.instance;
    if (result === "resync" || result === "malformed") this.#base = undefined;
    if (result === "superseded") this.#contest(gateway);
  }

  /** A higher term that has gone silent while this process still leads was a predecessor's, with a clock ahead. */
  #contest({ term, sequence }: Position): void {
    const generation = `${term}.${sequence}`;
    const now = this.#clock.monotonic();
    if (this.#rival?.generation !== generation) this.#rival = { generation, since: now };
    else if (now - this.#rival.since >= TAKEOVER_MS) this.#term = term + 1;
  }
}

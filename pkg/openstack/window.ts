import type { Capacity } from "../runtime/shares.ts";

const WIDEST = 10;
/** One place for a burst, and one for everything else. */
const NARROWEST = 2;
const KEPT_SHARE = 0.2;
const OVERLOAD_STATUSES = [429, 503];

/** How many calls a service gets at once. It halves when the service is overloaded, and grows back one at a time. */
export class Window {
  readonly #onChange: (limit: number) => void;
  #limit = WIDEST;
  #overloads = 0;
  /** Since the limit was last set. */
  #answers = 0;

  constructor(onChange: (limit: number) => void) {
    this.#onChange = onChange;
    onChange(this.#limit);
  }

  get capacity(): Capacity {
    return { limit: this.#limit, kept: Math.ceil(this.#limit * KEPT_SHARE) };
  }

  /** Call it as a request is sent, and tell the returned function the status of the reply. */
  observe(): (status: number) => void {
    const overloads = this.#overloads;
    return (status) => {
      // A call that went out before the last halving says nothing of the narrower window.
      if (overloads !== this.#overloads) return;
      if (OVERLOAD_STATUSES.includes(status)) {
        this.#overloads++;
        this.#set(Math.max(NARROWEST, Math.floor(this.#limit / 2)));
      } else if (status < 500 && this.#limit < WIDEST && ++this.#answers >= this.#limit) {
        this.#set(this.#limit + 1);
      }
    };
  }

  #set(limit: number): void {
    this.#limit = limit;
    this.#answers = 0;
    this.#onChange(limit);
  }
}

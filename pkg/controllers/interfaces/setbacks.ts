import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import { describeError } from "../../observability/logger.ts";
import { type Backoff, backoffDelay } from "../../runtime/backoff.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Standing, Work } from "./situation.ts";

interface Setback {
  readonly standing: Standing;
  readonly failures: number;
  /** The latest answers, if the cloud has said nothing but that it is busy. */
  readonly busy?: { readonly answers: number; readonly since: number };
  /** Both on the monotonic clock. */
  readonly since: number;
  due: number;
}

const AFTER_FAILURE: Backoff = { initialMs: 500, maxMs: 60_000 };
/** A refusal lasts until a person acts. */
const AFTER_REFUSAL: Backoff = { initialMs: 2000, maxMs: 5 * 60_000 };
const WHILE_BUSY: Backoff = { initialMs: 500, maxMs: 5 * 60_000 };
/** A server that is busy for longer is probably locked, suspended or broken, which also lasts until a person acts. */
const BUSY_PATIENCE_MS = 3 * 60_000;

const keyOf = (work: Work): string => (work.kind === "up" ? work.slot : work.portID);

/**
 * One Node's work that did not succeed, and when to try it again. The queue's back-off would not do: every write of the
 * agent's starts a pass, and one slot's trouble must not slow the others.
 */
export class Setbacks {
  readonly #clock: Clock;
  readonly #byKey = new Map<string, Setback>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get size(): number {
    return this.#byKey.size;
  }

  of(work: Work): { readonly standing: Standing; readonly ageMs: number; readonly retryInMs: number } | undefined {
    const setback = this.#byKey.get(keyOf(work));
    const now = this.#clock.monotonic();
    return setback && { standing: setback.standing, ageMs: now - setback.since, retryInMs: setback.due - now };
  }

  isDue(work: Work): boolean {
    return (this.of(work)?.retryInMs ?? 0) <= 0;
  }

  /** Returns the delay until the next attempt. */
  note(work: Work, portID: string | undefined, error: unknown): number {
    const now = this.#clock.monotonic();
    const { failures = 0, since = now, busy: before } = this.#byKey.get(keyOf(work)) ?? {};
    const message = describeError(error);
    const keep = (standing: Standing, counts: Pick<Setback, "failures" | "busy">, delay: number): number => {
      this.#byKey.set(keyOf(work), { standing, ...counts, since, due: now + delay });
      return delay;
    };
    if (error instanceof RetryLaterError) {
      const busy = { answers: (before?.answers ?? 0) + 1, since: before?.since ?? now };
      const underWay = work.kind === "down" ? "Detaching" : portID ? "Attaching" : "Pending";
      const phase = now - busy.since < BUSY_PATIENCE_MS ? underWay : "Failed";
      const delay = Math.max(error.afterMs, backoffDelay(WHILE_BUSY, busy.answers));
      return keep({ portID, phase, reason: "CloudBusy", message }, { failures, busy }, delay);
    }
    const [reason, backoff] =
      error instanceof RefusedError ? [error.reason, AFTER_REFUSAL] : ["CloudCallFailed", AFTER_FAILURE];
    return keep(
      { portID, phase: "Failed", reason, message },
      { failures: failures + 1 },
      backoffDelay(backoff, failures + 1),
    );
  }

  /** What is wanted has changed, and that may be the cure. */
  hasten(): void {
    for (const setback of this.#byKey.values()) setback.due = this.#clock.monotonic();
  }

  /** Forgets all but the work that is still to be done. */
  retain(remaining: readonly Work[]): void {
    const keys = new Set(remaining.map(keyOf));
    for (const key of this.#byKey.keys()) if (!keys.has(key)) this.#byKey.delete(key);
  }
}

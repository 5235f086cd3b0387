import { setMaxListeners } from "node:events";
import { Gauge } from "prom-client";
import { describeError } from "../observability/logger.ts";
import { sharedMetric } from "../observability/metrics.ts";
import { type Clock, pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { untilAborted, withDeadline } from "../runtime/signals.ts";
import { isConflict } from "./errors.ts";
import { type Candidate, LeaseLock } from "./lease.ts";
import { keyOf } from "./resources.ts";
import { OptionalRight } from "./rights.ts";

/** Each must be shorter than the one before, so that a leader stops before another can start. */
export interface ElectionTimings {
  readonly leaseDurationMs: number;
  readonly renewDeadlineMs: number;
  readonly retryPeriodMs: number;
}

export interface ElectionOptions extends Candidate {
  readonly timings: ElectionTimings;
  /** Is told, at each win and renewal, when the Lease expires on the monotonic clock. */
  readonly onHeld?: (expiresAt: number) => void;
}

export class LeaseLostError extends Error {
  override readonly name = "LeaseLostError";
}

const RELEASE_TIMEOUT_MS = 2000;

interface Moment {
  readonly monotonic: number;
  readonly wall: number;
}

const momentOn = (clock: Clock): Moment => ({ monotonic: clock.monotonic(), wall: clock.now() });

/**
 * Waits for the Lease, then runs `lead` while renewing it. When the signal aborts, so does `leading`; the Lease is
 * kept until `lead` has returned and is then released. When the Lease is lost, `leading` aborts and this rejects with
 * `LeaseLostError` at once, without waiting for `lead`: the process should exit.
 */
export async function runAsLeader(
  options: ElectionOptions,
  env: Environment,
  signal: AbortSignal,
  lead: (leading: AbortSignal) => Promise<void>,
): Promise<void> {
  const status = sharedMetric(env.metrics, Gauge, {
    name: "leader_election_master_status",
    help: "1 while this process holds the Lease, 0 while it stands by.",
    labelNames: ["name"],
  }).labels(options.lease.name);
  status.set(0);

  const election = new Election(options, env);
  const claimedAt = await election.win(signal);
  if (claimedAt === undefined) return election.release();

  const leading = new AbortController();
  setMaxListeners(0, leading.signal);
  const stop = (): void => leading.abort(signal.reason);
  signal.addEventListener("abort", stop);
  const term = new AbortController();
  const renewing = election.renew(claimedAt, term);
  status.set(1);
  try {
    await untilAborted(lead(leading.signal), term.signal);
  } finally {
    const lost = term.signal.aborted;
    term.abort();
    leading.abort(term.signal.reason);
    signal.removeEventListener("abort", stop);
    status.set(0);
    await renewing;
    env.fence?.drop(keyOf({ metadata: options.lease }));
    if (!lost) await election.release();
  }
}

class Election {
  readonly #options: ElectionOptions;
  readonly #env: Environment;
  readonly #name: string;
  readonly #lock: LeaseLock;
  readonly #right: OptionalRight;

  constructor(options: ElectionOptions, env: Environment) {
    this.#options = options;
    this.#name = keyOf({ metadata: options.lease });
    this.#env = { ...env, log: env.log.child({ lease: this.#name }) };
    this.#lock = new LeaseLock(options, options.timings.leaseDurationMs, env.clock);
    this.#right = new OptionalRight(this.#env.log, {
      right: "get, create and update on the Lease",
      cost: "the controllers that run under it wait",
    });
  }

  /** Resolves to the time at which the winning claim began, or to undefined if the signal aborts first. */
  async win(signal: AbortSignal): Promise<Moment | undefined> {
    const { identity, timings } = this.#options;
    const { clock, log } = this.#env;
    let leader: string | undefined;
    while (!signal.aborted) {
      const claimedAt = momentOn(clock);
      const holder = await this.#claim(signal);
      if (holder === identity && !signal.aborted) {
        log.info("Became the leader", { identity });
        return claimedAt;
      }
      if (holder !== undefined && holder !== leader) log.info("Standing by", { leader: holder });
      leader = holder ?? leader;
      // The stock role cannot watch Leases, so a standby looks twice a period to notice a release soon.
      await pause(clock, holder === undefined ? timings.retryPeriodMs : timings.retryPeriodMs / 2, signal);
    }
    return undefined;
  }

  /** Renews until the term ends, and ends it with a `LeaseLostError` if the Lease cannot be kept. */
  async renew(wonAt: Moment, term: AbortController): Promise<void> {
    const { identity, timings, onHeld } = this.#options;
    const { clock, fence } = this.#env;
    const lose = (why: string): void => term.abort(new LeaseLostError(`lost the Lease ${this.#name}: ${why}`));
    // Counted from before the request, since a rival's clock can start as soon as the write is stored.
    const expire = (claimedAt: Moment): (() => void) => {
      onHeld?.(claimedAt.monotonic + timings.leaseDurationMs);
      fence?.extend(this.#name, claimedAt.wall + timings.renewDeadlineMs);
      return clock.after(claimedAt.monotonic + timings.renewDeadlineMs - clock.monotonic(), () =>
        lose(`it could not be renewed within ${timings.renewDeadlineMs / 1000} s`),
      );
    };

    let cancelExpiry = expire(wonAt);
    while (!term.signal.aborted) {
      await pause(clock, timings.retryPeriodMs, term.signal);
      const claimedAt = momentOn(clock);
      const holder = await this.#claim(term.signal);
      if (holder === identity) {
        cancelExpiry();
        cancelExpiry = expire(claimedAt);
      } else if (holder !== undefined) {
        lose(`${holder} holds it`);
      }
    }
    cancelExpiry();
  }

  async release(): Promise<void> {
    const { clock, log } = this.#env;
    const deadline = { clock, ms: RELEASE_TIMEOUT_MS, what: "releasing the Lease" };
    try {
      await withDeadline(deadline, new AbortController().signal, (signal) => this.#lock.release(signal));
    } catch (error) {
      log.warn("Cannot release the Lease; a standby takes over when it expires", { error: describeError(error) });
    }
  }

  /** Resolves to the holder, or to undefined if that could not be learnt. One hung request leaves time for another. */
  async #claim(signal: AbortSignal): Promise<string | undefined> {
    const { clock, log } = this.#env;
    const deadline = { clock, ms: this.#options.timings.renewDeadlineMs / 2, what: "claiming the Lease" };
    try {
      return await withDeadline(deadline, signal, (bounded) => this.#lock.claim(bounded));
    } catch (error) {
      if (!signal.aborted && !isConflict(error) && !this.#right.explains(error)) {
        log.warn("Cannot claim the Lease; retrying", { error: describeError(error) });
      }
      return undefined;
    }
  }
}

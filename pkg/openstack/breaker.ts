import { describeError } from "../observability/logger.ts";
import { backoffDelay } from "../runtime/backoff.ts";
import type { Environment } from "../runtime/environment.ts";
import { CircuitOpenError, type ServiceName } from "./errors.ts";
import type { RecordCircuit } from "./metrics.ts";

const FAILURES_TO_OPEN = 5;
const ANSWERS_TO_CLOSE = 3;
/** It doubles with each failed probe, so a blip costs a second and a long outage two calls a minute. */
const OPEN_FOR = { initialMs: 1000, maxMs: 30_000 };

/** How a call ended. One that its caller gave up on says nothing of the service. */
export type Verdict =
  { readonly kind: "answered" | "abandoned" } | { readonly kind: "failed"; readonly error: unknown };

export interface BreakerParts extends Pick<Environment, "clock" | "log"> {
  readonly recordCircuit: RecordCircuit;
}

interface Open {
  readonly until: number;
  readonly cause: unknown;
  /** Both count the latest unbroken run of probes. */
  readonly failures: number;
  answers: number;
  /** Settles when the probe that is under way ends. */
  probe: Promise<void> | undefined;
}

/** Stops calls to a service that keeps failing, then lets one at a time through until three in a row are answered. */
export class Breaker {
  readonly #service: ServiceName;
  readonly #parts: BreakerParts;
  #failures = 0;
  #open: Open | undefined;

  constructor(service: ServiceName, parts: BreakerParts) {
    this.#service = service;
    this.#parts = parts;
    parts.recordCircuit(service, "closed");
  }

  /** Throws CircuitOpenError unless a call may go now, or wait for its turn. */
  check(): void {
    if (!this.#open || this.#open.answers > 0) return;
    const { until, probe, cause } = this.#open;
    const left = probe ? OPEN_FOR.initialMs : until - this.#parts.clock.monotonic();
    if (left > 0) throw new CircuitOpenError(this.#service, Math.ceil(left), { cause });
  }

  /**
   * As `check`, for a call that is about to go. It must report its end to the returned function. Once a probe has been
   * answered the service is probably back, so calls queue behind the next probes instead of being turned away.
   */
  async admit(): Promise<(verdict: Verdict) => void> {
    for (this.check(); this.#open?.probe; this.check()) await this.#open.probe;
    const open = this.#open;
    if (!open) return (verdict) => this.#count(verdict);
    let end = (): void => {};
    open.probe = new Promise((resolve) => {
      end = resolve;
    });
    return (verdict) => {
      open.probe = undefined;
      if (verdict.kind === "failed") this.#pause(verdict.error, open.answers > 0 ? 1 : open.failures + 1);
      if (verdict.kind === "answered" && ++open.answers === ANSWERS_TO_CLOSE) this.#close();
      end();
    };
  }

  #count(verdict: Verdict): void {
    // A call from before the circuit opened is old news.
    if (this.#open) return;
    if (verdict.kind === "answered") this.#failures = 0;
    if (verdict.kind !== "failed" || ++this.#failures < FAILURES_TO_OPEN) return;
    const fields = { service: this.#service, error: describeError(verdict.error) };
    this.#parts.log.warn("Pausing calls to a failing OpenStack service", fields);
    this.#pause(verdict.error, 1);
  }

  #pause(cause: unknown, failures: number): void {
    const until = this.#parts.clock.monotonic() + backoffDelay(OPEN_FOR, failures);
    this.#open = { until, cause, failures, answers: 0, probe: undefined };
    this.#parts.recordCircuit(this.#service, "open");
  }

  #close(): void {
    this.#parts.log.info("An OpenStack service answers again", { service: this.#service });
    this.#parts.recordCircuit(this.#service, "closed");
    this.#open = undefined;
    this.#failures = 0;
  }
}

import { describeError } from "../observability/logger.ts";
import { backoffDelay } from "../runtime/backoff.ts";
import type { Environment } from "../runtime/environment.ts";
import { CircuitOpenError, type ServiceName } from "./errors.ts";

const FAILURES_TO_OPEN = 5;
const OPEN_FOR = { initialMs: 1000, maxMs: 15_000 };

/** How a call ended. One that its caller gave up on says nothing of the service. */
export type Verdict =
  { readonly kind: "answered" | "abandoned" } | { readonly kind: "failed"; readonly error: unknown };

/** Stops calls to a service that keeps failing, then lets one at a time through until one is answered. */
export class Breaker {
  readonly #service: ServiceName;
  readonly #env: Pick<Environment, "clock" | "log">;
  #failures = 0;
  #open: { readonly until: number; readonly times: number; readonly cause: unknown; probing: boolean } | undefined;

  constructor(service: ServiceName, env: Pick<Environment, "clock" | "log">) {
    this.#service = service;
    this.#env = env;
  }

  /** Throws CircuitOpenError unless a call may go now. */
  check(): void {
    if (!this.#open) return;
    const { until, probing, cause } = this.#open;
    const left = probing ? OPEN_FOR.initialMs : until - this.#env.clock.monotonic();
    if (left > 0) throw new CircuitOpenError(this.#service, Math.ceil(left), { cause });
  }

  /** As `check`, for a call that goes now. It must report its end to the returned function. */
  admit(): (verdict: Verdict) => void {
    this.check();
    const admittedUnder = this.#open;
    if (admittedUnder) admittedUnder.probing = true;
    return (verdict) => {
      // A call from before the circuit opened is old news.
      if (this.#open !== admittedUnder) return;
      if (admittedUnder) admittedUnder.probing = false;
      if (verdict.kind === "failed") this.#fail(verdict.error);
      if (verdict.kind === "answered") this.#close();
    };
  }

  #fail(cause: unknown): void {
    if (++this.#failures < FAILURES_TO_OPEN) return;
    const times = (this.#open?.times ?? 0) + 1;
    const { clock, log } = this.#env;
    this.#open = { until: clock.monotonic() + backoffDelay(OPEN_FOR, times), times, cause, probing: false };
    if (times === 1) {
      log.warn("Pausing calls to a failing OpenStack service", { service: this.#service, error: describeError(cause) });
    }
  }

  #close(): void {
    if (this.#open) this.#env.log.info("An OpenStack service answers again", { service: this.#service });
    this.#open = undefined;
    this.#failures = 0;
  }
}

import type { Check } from "../observability/health.ts";
import type { Clock } from "../runtime/clock.ts";

/** A leader that cannot renew exits well before this. */
const LEASE_OVERDUE_MS = 20_000;

/** How the process stands, as the checks on the health paths. */
export class Status {
  waitingFor: string | undefined = "the cluster's ID";
  readonly #checks: Check[];
  readonly #expiries = new Map<string, number>();

  constructor({ elects, clock }: { readonly elects: boolean; readonly clock: Clock }, signal: AbortSignal) {
    const overdue = (): string | undefined =>
      clock.monotonic() > Math.min(...this.#expiries.values()) + LEASE_OVERDUE_MS
        ? "still running long after a Lease expired"
        : undefined;
    this.#checks = [
      { name: "ping", affects: "liveness", problem: () => undefined },
      ...(elects ? [{ name: "leaderElection", affects: "liveness", problem: overdue } as const] : []),
      { name: "started", affects: "readiness", problem: () => this.waitingFor && `waiting for ${this.waitingFor}` },
      { name: "shutdown", affects: "readiness", problem: () => (signal.aborted ? "stopping" : undefined) },
    ];
  }

  get checks(): readonly Check[] {
    return this.#checks;
  }

  /** `expiresAt` is on the monotonic clock. */
  holdsLease(name: string, expiresAt: number): void {
    this.#expiries.set(name, expiresAt);
  }

  /** Its check only shows that it has started: a controller that dies ends the process. */
  runsController(name: string): void {
    this.#checks.push({ name, affects: "liveness", problem: () => undefined });
  }
}

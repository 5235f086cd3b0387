import { setMaxListeners } from "node:events";
import { ConfigError } from "../../config/error.ts";
import { ConnectionError } from "../../kube/errors.ts";
import { systemClock } from "../../runtime/clock.ts";
import { withDeadline } from "../../runtime/signals.ts";
import { diagnose } from "../failure.ts";

/** In the order in which they are shown. */
export const AREAS = [
  "config",
  "cluster",
  "rbac",
  "login",
  "catalog",
  "features",
  "networks",
  "servers",
  "quotas",
  "gateways",
  "clocks",
] as const;

export type Area = (typeof AREAS)[number];

export type Outcome =
  | { readonly result: "pass" | "skipped"; readonly detail: string }
  | { readonly result: "warn" | "fail"; readonly detail: string; readonly fix: string };

export type Check = { readonly area: Area; readonly subject: string } & Outcome;

export const pass = (detail: string): Outcome => ({ result: "pass", detail });
export const skipped = (detail: string): Outcome => ({ result: "skipped", detail });
export const warn = (detail: string, fix: string): Outcome => ({ result: "warn", detail, fix });
export const fail = (detail: string, fix: string): Outcome => ({ result: "fail", detail, fix });

/** For what berth can do without. */
export const softened = (outcome: Outcome): Outcome =>
  outcome.result === "fail" ? { ...outcome, result: "warn" } : outcome;

/** berth words a problem as "what is wrong; the fix". */
export function worded(result: "warn" | "fail", message: string, otherwise: string): Outcome {
  const [detail = "", ...fix] = message.split("; ");
  return { result, detail, fix: fix.join("; ") || otherwise };
}

function failuresOf(error: unknown): Outcome[] {
  if (error instanceof ConfigError) return error.problems.map((one) => worded("fail", one, "correct that"));
  if (error instanceof ConnectionError) return [worded("fail", error.message, "check --kubeconfig and --context")];
  const { problem, fix } = diagnose(error);
  return [
    fix === undefined
      ? worded("fail", problem, "run doctor with -v=4 to see each request to OpenStack")
      : fail(problem, fix),
  ];
}

/** Long enough to list thousands of servers. */
const DEADLINE = { clock: systemClock, ms: 30_000, what: "the check" };

/** Gathers outcomes, so that one failure ends nothing but what depends on it. */
export class Checks {
  readonly #signal: AbortSignal;
  readonly #all: Check[] = [];

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** By area, and within one by subject, however the answers came in. */
  get all(): Check[] {
    const place = ({ area }: Check) => AREAS.indexOf(area);
    return this.#all.toSorted((a, b) => place(a) - place(b) || a.subject.localeCompare(b.subject, "en"));
  }

  add(area: Area, subject: string, outcome: Outcome): void {
    this.#all.push({ area, subject, ...outcome });
  }

  skip(areas: readonly Area[], reason: string): void {
    for (const area of areas) this.add(area, "all", skipped(reason));
  }

  /** Resolves to what `read` gives, or notes why that failed and resolves to undefined. */
  async read<T>(
    area: Area,
    subject: string,
    read: (signal: AbortSignal) => Promise<T>,
    weigh = (outcome: Outcome) => outcome,
  ): Promise<T | undefined> {
    try {
      return await withDeadline(DEADLINE, this.#signal, (signal) => {
        setMaxListeners(0, signal);
        return read(signal);
      });
    } catch (error) {
      this.#signal.throwIfAborted();
      for (const outcome of failuresOf(error)) this.add(area, subject, weigh(outcome));
      return undefined;
    }
  }

  /** Notes the outcome that `judge` gives, or its failure. */
  async run(
    area: Area,
    subject: string,
    judge: (signal: AbortSignal) => Promise<Outcome>,
    weigh = (outcome: Outcome) => outcome,
  ): Promise<void> {
    const outcome = await this.read(area, subject, judge, weigh);
    if (outcome) this.add(area, subject, weigh(outcome));
  }
}

import pLimit, { type LimitFunction } from "p-limit";
import { Gauge } from "prom-client";
import type { Environment } from "./environment.ts";
import { KeyedLocks, type LockReport } from "./locks.ts";
import { done, type Outcome } from "./outcome.ts";
import { inDependencyOrder, type Plan, type Step } from "./plan.ts";
import { withDeadline } from "./signals.ts";

const UNFINISHED = ["blocked", "ready", "running"] as const;

/** `blocked`: behind another step. `ready`: behind a lock, or waiting for one of its plan's places. */
type StepState = (typeof UNFINISHED)[number] | "done" | "waiting" | "failed" | "skipped";

export interface ExecutorReport {
  readonly plans: readonly { readonly name: string; readonly steps: Readonly<Record<string, StepState>> }[];
  readonly locks: readonly LockReport[];
}

interface Execution {
  readonly plan: Plan;
  readonly states: Map<string, StepState>;
  readonly places: LimitFunction;
}

const DEFAULT_DEADLINE_MS = 300_000;
/**
 * A plan with a step for each of 1,000 ports would otherwise hold all their locks, and use up their deadlines, while
 * its calls queue for the cloud ahead of every other plan's.
 */
const STEPS_AT_ONCE = 8;

/** Runs every controller's plans, so that they all share one set of locks. */
export class PlanExecutor {
  readonly #env: Environment;
  readonly #locks = new KeyedLocks();
  readonly #executions = new Set<Execution>();

  constructor(env: Environment) {
    this.#env = env;
    const steps: Gauge = new Gauge({
      name: "berth_plan_steps",
      help: "Steps of running plans: blocked behind another step, ready but waiting for a lock or a turn, or running.",
      labelNames: ["state"],
      registers: [env.metrics],
      collect: () => {
        const states = [...this.#executions].flatMap((execution) => [...execution.states.values()]);
        for (const state of UNFINISHED) steps.set({ state }, states.filter((other) => other === state).length);
      },
    });
  }

  /**
   * Runs each step once those it needs are done, a few at a time. A step that fails or waits holds back only the steps
   * that need it. Once nothing runs any more, this throws the first failure, or else gives the shortest wait.
   */
  async execute(plan: Plan, signal: AbortSignal): Promise<Outcome> {
    const steps = inDependencyOrder(plan);
    const states = new Map<string, StepState>(steps.map((step) => [step.name, "blocked"]));
    const execution: Execution = { plan, states, places: pLimit(STEPS_AT_ONCE) };
    this.#executions.add(execution);
    const started = new Map<string, Promise<Outcome>>();
    for (const step of steps) {
      const needs = (step.needs ?? []).flatMap((name) => started.get(name) ?? []);
      started.set(
        step.name,
        Promise.allSettled(needs).then(() => this.#run(step, execution, signal)),
      );
    }
    const results = await Promise.allSettled(started.values());
    this.#executions.delete(execution);

    let outcome = done;
    for (const result of results) {
      if (result.status === "rejected") throw result.reason;
      if (result.value.kind === "wait" && (outcome.kind === "done" || result.value.ms < outcome.ms)) {
        outcome = result.value;
      }
    }
    return outcome;
  }

  report(): ExecutorReport {
    return {
      plans: [...this.#executions].map(({ plan, states }) => ({ name: plan.name, steps: Object.fromEntries(states) })),
      locks: this.#locks.report(),
    };
  }

  async #run(step: Step, { plan, states, places }: Execution, signal: AbortSignal): Promise<Outcome> {
    if (step.needs?.some((name) => states.get(name) !== "done")) {
      states.set(step.name, "skipped");
      return done;
    }
    states.set(step.name, "ready");
    const what = `${plan.name}: ${step.name}`;
    const deadline = { clock: this.#env.clock, ms: step.deadlineMs ?? DEFAULT_DEADLINE_MS, what };
    const claim = { holder: what, priority: plan.priority ?? 0 };
    const run = () => {
      states.set(step.name, "running");
      this.#env.log.debug("Running a step", { plan: plan.name, step: step.name });
      return withDeadline(deadline, signal, (limited) => step.run(limited));
    };
    try {
      const wait = await places(() => this.#locks.holding(step.locks ?? [], claim, signal, run));
      states.set(step.name, wait ? "waiting" : "done");
      return wait ?? done;
    } catch (error) {
      states.set(step.name, "failed");
      throw error;
    }
  }
}

import type { Wait } from "./outcome.ts";

export interface Step {
  /** Unique within the plan. */
  readonly name: string;
  /** Steps that must be done first. */
  readonly needs?: readonly string[];
  /**
   * Keys of the resources that it touches, such as `port/<id>`. No two steps that share one run together. They are read
   * once its needs are done, so a getter can name what an earlier step has created.
   */
  readonly locks?: readonly string[];
  /** Counted from when the locks are held. */
  readonly deadlineMs?: number;
  /** Returns a Wait if the state that it needs has not come about yet; the steps that need it then do not run. */
  run(signal: AbortSignal): Promise<Wait | void>;
}

/** A change in several steps. Any step may be the last before a crash, so a plan is made anew on every pass. */
export interface Plan {
  readonly name: string;
  /** Higher gets contested locks first. Default 0. */
  readonly priority?: number;
  readonly steps: readonly Step[];
}

class InvalidPlanError extends Error {
  override readonly name = "InvalidPlanError";
}

/** The steps, each after all that it needs. Throws on a cycle, an unknown need or a repeated name. */
export function inDependencyOrder({ name: plan, steps }: Plan): Step[] {
  const byName = new Map(steps.map((step) => [step.name, step]));
  if (byName.size < steps.length) throw new InvalidPlanError(`plan "${plan}" has two steps of one name`);
  const ordered = new Set<Step>();
  const visit = (name: string, path: readonly string[]): void => {
    const step = byName.get(name);
    if (!step) throw new InvalidPlanError(`plan "${plan}": "${path.at(-1)}" needs the unknown step "${name}"`);
    if (ordered.has(step)) return;
    if (path.includes(name)) throw new InvalidPlanError(`plan "${plan}" has a cycle: ${[...path, name].join(" → ")}`);
    for (const need of step.needs ?? []) visit(need, [...path, name]);
    ordered.add(step);
  };
  for (const step of steps) visit(step.name, []);
  return [...ordered];
}

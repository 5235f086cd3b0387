import { setMaxListeners } from "node:events";
import type { Clock } from "../runtime/clock.ts";
import { whenAborted, withDeadline } from "../runtime/signals.ts";

export interface Task {
  readonly name: string;
  /** Resolves once the signal has aborted and all work has stopped. */
  run(signal: AbortSignal): Promise<void>;
}

/** Within the 30 s that a Pod gets by default, so that the log can say why the stop was not clean. */
const STOP_GRACE_MS = 20_000;

/**
 * Runs the tasks until the signal aborts, and settles once all have stopped. One that ends sooner stops the others and
 * makes this reject, since a process that looks alive with a dead controller in it would never be restarted.
 */
export async function supervise(tasks: readonly Task[], clock: Clock, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const group = new AbortController();
  setMaxListeners(0, group.signal);
  const stop = (): void => group.abort(signal.reason);
  signal.addEventListener("abort", stop);

  const running = new Set(tasks);
  const failures: Error[] = [];
  const runs = tasks.map(async (task) => {
    let cause: unknown;
    try {
      await task.run(group.signal);
    } catch (error) {
      cause = error;
    }
    running.delete(task);
    if (!group.signal.aborted) failures.push(new Error(`${task.name} stopped unexpectedly`, { cause }));
    group.abort();
  });

  await whenAborted(group.signal);
  signal.removeEventListener("abort", stop);
  const grace = { clock, ms: STOP_GRACE_MS, what: "stopping" };
  await withDeadline(grace, new AbortController().signal, () => Promise.all(runs)).catch((cause: unknown) => {
    failures.push(new Error(`gave up on ${[...running].map(({ name }) => name).join(" and ")}`, { cause }));
  });
  if (failures.length > 0) throw new AggregateError(failures);
}

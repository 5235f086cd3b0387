import type { Clock } from "./clock.ts";

export class DeadlineError extends Error {
  override readonly name = "DeadlineError";

  constructor(what: string, ms: number) {
    super(`${what} did not finish within ${ms / 1000} s`);
  }
}

/** Resolves once the signal has aborted. */
export function whenAborted(signal: AbortSignal): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve(), { once: true }));
}

/** Settles as the promise does, or rejects with the signal's reason first. The work behind the promise goes on. */
export function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/**
 * Runs work under a signal that aborts with the parent or at the deadline, and rejects then even if the work ignores
 * it. `AbortSignal.any` is not used: on Node 20 a long-lived parent keeps every signal derived from it.
 */
export async function withDeadline<T>(
  { clock, ms, what }: { readonly clock: Clock; readonly ms: number; readonly what: string },
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parent.throwIfAborted();
  const child = new AbortController();
  const follow = (): void => child.abort(parent.reason);
  parent.addEventListener("abort", follow, { once: true });
  const cancel = clock.after(ms, () => child.abort(new DeadlineError(what, ms)));
  try {
    return await untilAborted(work(child.signal), child.signal);
  } finally {
    cancel();
    parent.removeEventListener("abort", follow);
  }
}

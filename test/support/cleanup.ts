import { spawn } from "node:child_process";
import type { Socket } from "node:net";

const pending = new Set<() => Promise<void>>();
const lasting = new WeakSet<object>();

/** Leaves `undo` for `cleanUp`. The returned function does it sooner; either way it runs once. */
export function defer(undo: () => unknown) {
  let result: Promise<void> | undefined;
  const once = () =>
    (result ??= (async () => {
      await undo();
    })().finally(() => pending.delete(once)));
  pending.add(once);
  return once;
}

/** Undoes all that was deferred, newest first. Runs after each test file; scripts call it themselves. */
export const cleanUp = () => undoAll([...pending]);

/** Gives a function that undoes only what is deferred from now on. */
export function cleanUpSince() {
  const earlier = new Set(pending);
  return () => undoAll([...pending].filter((undo) => !earlier.has(undo) && !lasting.has(undo)));
}

/** What `start` defers is left to `cleanUp` alone. Nothing else may defer anything meanwhile. */
export async function startLasting<T>(start: () => Promise<T>) {
  const earlier = new Set(pending);
  const started = await start();
  for (const undo of pending) if (!earlier.has(undo)) lasting.add(undo);
  return started;
}

async function undoAll(undos: (() => Promise<void>)[]) {
  const failures: unknown[] = [];
  for (const undo of undos.reverse()) await undo().catch((error) => failures.push(error));
  if (failures.length > 0) throw new AggregateError(failures, `could not clean up: ${failures.join("; ")}`);
}

/**
 * Runs `command` if this process dies, even of SIGKILL, before it has called the returned function.
 * The watcher is a shell that waits on a pipe, in a session of its own so that Ctrl-C spares it.
 */
export function ifWeDie(command: string[], env = process.env) {
  const watcher = spawn("sh", ["-c", 'read -r _ || exec "$@"', "watcher", ...command], {
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref();
  return () => void watcher.stdin.end("\n");
}

import { spawn } from "node:child_process";
import type { Socket } from "node:net";

const pending = new Set<() => Promise<void>>();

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
export async function cleanUp() {
  const failures: unknown[] = [];
  for (const undo of [...pending].reverse()) await undo().catch((error) => failures.push(error));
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

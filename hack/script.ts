import { constants } from "node:os";
import { cleanUp } from "../test/support/cleanup.ts";
import { logTail, programs } from "../test/support/process.ts";

/** Runs `main`, undoes all that it deferred however it ends, and exits with its status. */
export async function runScript(main: () => Promise<number>) {
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(signal, () => resolve(128 + constants.signals[signal]));
    }
  });
  const status = await Promise.race([main(), interrupted]).catch(report);
  process.exit(await cleanUp().then(() => status, report));
}

/** Prints a failure, after the end of the log of each program that was started, and gives the exit status. */
export function report(error: unknown) {
  for (const program of programs.splice(0)) console.error(logTail(program, 20));
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  return 1;
}

/** Aligned columns. */
export function columns(rows: readonly (readonly string[])[], separator = "   ") {
  const width = (column: number) => Math.max(...rows.map((row) => row[column].length));
  return rows.map((row) => row.map((cell, column) => cell.padEnd(width(column))).join(separator));
}

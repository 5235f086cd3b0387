import { Registry } from "prom-client";
import { ConfigError } from "../pkg/config/error.ts";
import { type FlagValues, problemReport } from "../pkg/config/flags/command-line.ts";
import type { loggingFlags } from "../pkg/config/flags/logging.ts";
import { createLogger, describeError, type Logger } from "../pkg/observability/logger.ts";
import { registerProcessMetrics } from "../pkg/observability/process-metrics.ts";
import { systemClock } from "../pkg/runtime/clock.ts";
import type { Environment } from "../pkg/runtime/environment.ts";

const EXIT = { stopped: 0, failed: 1, badInput: 2 };

/** Runs a program's work under a signal that SIGTERM and SIGINT abort, and resolves to the exit code. */
export async function runProcess(
  { name, version }: { readonly name: string; readonly version: string },
  flags: FlagValues<typeof loggingFlags>,
  work: (env: Environment, signal: AbortSignal) => Promise<void>,
): Promise<number> {
  const log = createLogger({ format: flags["logging-format"], verbosity: flags.v });
  if (flags["log-file"] ?? flags["log-dir"])
    log.warn("--log-file and --log-dir have no effect; redirect standard error");
  const signal = watchProcess(log);
  const metrics = new Registry();
  registerProcessMetrics(metrics, version);
  try {
    await work({ log, clock: systemClock, metrics }, signal);
    log.info("Stopped");
    return EXIT.stopped;
  } catch (error) {
    if (error instanceof ConfigError) {
      process.stderr.write(problemReport(name, error.problems));
      return EXIT.badInput;
    }
    log.error("Exiting", { error: describeError(error) });
    return EXIT.failed;
  }
}

function watchProcess(log: Logger): AbortSignal {
  const stop = new AbortController();
  for (const name of ["SIGTERM", "SIGINT"]) {
    process.once(name, () => {
      log.info("Stopping", { signal: name });
      stop.abort();
    });
  }
  // Node would print the error's properties too, and a failed request's hold its credentials.
  process.on("uncaughtException", (error: unknown) => {
    const stack = error instanceof Error ? error.stack : undefined;
    log.error("Exiting over a bug; please report it", { error: describeError(error), stack });
    process.exit(EXIT.failed);
  });
  return stop.signal;
}

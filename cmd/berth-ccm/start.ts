import { Registry } from "prom-client";
import type { ProviderDefinition } from "../../pkg/cloudprovider/provider.ts";
import { ConfigError } from "../../pkg/config/error.ts";
import { problemReport } from "../../pkg/config/flags/command-line.ts";
import { runManager } from "../../pkg/manager/manager.ts";
import { createLogger, describeError, type Logger } from "../../pkg/observability/logger.ts";
import { registerProcessMetrics } from "../../pkg/observability/process-metrics.ts";
import { systemClock } from "../../pkg/runtime/clock.ts";
import { program } from "./flags.ts";
import { type Given, readSettings } from "./settings.ts";

const EXIT = { stopped: 0, failed: 1, badInput: 2 };

/** Runs until SIGTERM or SIGINT, and resolves to the exit code. */
export async function start(given: Given, providers: readonly ProviderDefinition[]): Promise<number> {
  const log = createLogger({ format: given.flags["logging-format"], verbosity: given.flags.v });
  const signal = watchProcess(log);
  const metrics = new Registry();
  registerProcessMetrics(metrics, program.version);
  try {
    const { options, warnings } = await readSettings(given, providers, process.env);
    log.info("Starting", { version: program.version, provider: options.provider.name });
    for (const warning of warnings) log.warn(warning);
    await runManager(options, { log, clock: systemClock, metrics }, signal);
    log.info("Stopped");
    return EXIT.stopped;
  } catch (error) {
    if (error instanceof ConfigError) {
      process.stderr.write(problemReport(program.name, error.problems));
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

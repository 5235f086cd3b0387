import type { ProviderDefinition } from "../../pkg/cloudprovider/provider.ts";
import { runManager } from "../../pkg/manager/manager.ts";
import { registerComponentInfo } from "../../pkg/observability/process-metrics.ts";
import { runProcess } from "../process.ts";
import { program } from "./flags.ts";
import { type Given, readSettings } from "./settings.ts";

/** Runs until SIGTERM or SIGINT, and resolves to the exit code. */
export function start(given: Given, providers: readonly ProviderDefinition[]): Promise<number> {
  return runProcess(program, given.flags, async (env, signal) => {
    const { options, warnings } = await readSettings(given, providers, process.env);
    env.log.info("Starting", { version: program.version, provider: options.provider.name });
    for (const warning of warnings) env.log.warn(warning);
    registerComponentInfo(env.metrics, program.version);
    await runManager(options, env, signal);
  });
}

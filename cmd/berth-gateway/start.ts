import { existsSync } from "node:fs";
import { ConfigError } from "../../pkg/config/error.ts";
import { loadAgentConfig } from "../../pkg/config/load-agent.ts";
import { forwardingWarnings } from "../../pkg/gateway/host.ts";
import { whenAborted } from "../../pkg/runtime/signals.ts";
import { runProcess } from "../process.ts";
import { DEFAULT_FILE, type Flags, program } from "./flags.ts";

/** Runs until SIGTERM or SIGINT, and resolves to the exit code. */
export function start(flags: Flags, flagProblems: readonly string[]): Promise<number> {
  return runProcess(program, flags, async (env, signal) => {
    const { config, warnings } = await readSettings(flags.config, flagProblems);
    env.log.info("Starting", { version: program.version });
    for (const warning of [...warnings, ...(await forwardingWarnings())]) env.log.warn(warning);
    // Only the mode in use is loaded, to save memory.
    const gateway =
      config.origin === "lbaas"
        ? await (await import("../../pkg/gateway/lbaas/server.ts")).startLbaasGateway(config, env)
        : await (await import("./own-mode.ts")).startOwnMode(config, env);
    await whenAborted(signal);
    await gateway.close();
  });
}

/** Reads the file even after a bad flag, and throws one ConfigError with all that is wrong. */
async function readSettings(named: string | undefined, flagProblems: readonly string[]) {
  const refusal = (...problems: readonly string[]) => new ConfigError([...flagProblems, ...problems]);
  const file = named ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  if (file === undefined) throw refusal("--config: missing; name the gateway's YAML file, or a ch-k8s-lbaas agent's");
  const { config, warnings } = await loadAgentConfig(file).catch((error: unknown) => {
    throw error instanceof ConfigError ? refusal(...error.problems) : error;
  });
  if (flagProblems.length > 0) throw refusal();
  return { config, warnings };
}

import { ConfigError } from "../../pkg/config/error.ts";
import { loadAgentConfig } from "../../pkg/config/load-agent.ts";
import { forwardingWarnings } from "../../pkg/gateway/host.ts";
import { Nftables } from "../../pkg/gateway/nftables/nftables.ts";
import { startGateway } from "../../pkg/gateway/server.ts";
import { whenAborted } from "../../pkg/runtime/signals.ts";
import { runProcess } from "../process.ts";
import { type Flags, program } from "./flags.ts";

/** Runs until SIGTERM or SIGINT, and resolves to the exit code. */
export function start(flags: Flags, flagProblems: readonly string[]): Promise<number> {
  return runProcess(program, flags, async (env, signal) => {
    const { config, warnings } = await readSettings(flags.config, flagProblems);
    const nftables = new Nftables(config.nftables, env.clock);
    await nftables.check();
    env.log.info("Starting", { version: program.version });
    for (const warning of [...warnings, ...(await forwardingWarnings())]) env.log.warn(warning);
    const gateway = await startGateway(config, nftables, env);
    await whenAborted(signal);
    await gateway.close();
  });
}

/** Reads the file even after a bad flag, and throws one ConfigError with all that is wrong. */
async function readSettings(file: string | undefined, flagProblems: readonly string[]) {
  const refusal = (...problems: readonly string[]) => new ConfigError([...flagProblems, ...problems]);
  if (file === undefined) throw refusal("--config: missing; name the gateway's YAML file");
  const { config, warnings } = await loadAgentConfig(file).catch((error: unknown) => {
    throw error instanceof ConfigError ? refusal(...error.problems) : error;
  });
  if (config.origin === "lbaas") {
    throw refusal(`${file}: this version cannot stand in for a ch-k8s-lbaas agent; give --config a YAML file`);
  }
  if (flagProblems.length > 0) throw refusal();
  return { config, warnings };
}

import { readFile } from "node:fs/promises";
import { ConfigError } from "../../pkg/config/error.ts";
import { KubeClient } from "../../pkg/kube/client.ts";
import { NodeAgent } from "../../pkg/nodeagent/agent.ts";
import { hostNetwork } from "../../pkg/nodeagent/links/ip.ts";
import { serveStatus } from "../../pkg/nodeagent/server.ts";
import { StateFile } from "../../pkg/nodeagent/state-file.ts";
import { describeError } from "../../pkg/observability/logger.ts";
import { runProcess } from "../process.ts";
import { type Flags, program } from "./flags.ts";
import { readSettings } from "./settings.ts";

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

/** Runs until SIGTERM or SIGINT, and resolves to the exit code. */
export function start(flags: Flags, flagProblems: readonly string[]): Promise<number> {
  return runProcess(program, flags, async (env, signal) => {
    const { connection, ...settings } = await readSettings(flags, flagProblems, process.env);
    const network = hostNetwork(env.clock);
    await network.observe().catch((error: unknown) => {
      throw new ConfigError([`cannot read the host's network; install iproute2 (${describeError(error)})`]);
    });
    const file = await StateFile.open(settings.roots.stateDir, (await readFile(BOOT_ID, "utf8")).trim());
    const client = new KubeClient(connection, env);
    const agent = new NodeAgent({ ...settings, client, network, file }, env);
    const server = await serveStatus(flags["http-address"], agent.checks, env);
    env.log.info("Starting", { version: program.version, node: settings.nodeName });
    try {
      await agent.run(signal);
    } finally {
      server.close().closeAllConnections();
      client.close();
    }
  });
}

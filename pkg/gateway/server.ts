import { access, constants, mkdir } from "node:fs/promises";
import type { BerthAgentConfig } from "../config/agent.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { Agent } from "./agent.ts";
import type { DataPlane } from "./dataplane.ts";
import type { IsDown } from "./health/census.ts";
import { openListener } from "./listener.ts";
import { needed } from "./needed.ts";
import { routes } from "./routes.ts";

export type ServerConfig = Pick<BerthAgentConfig, "listen" | "secret" | "tls" | "stateDir">;

export interface RunningGateway {
  /** Lets an update under way finish, and saves the table. The rules stay in force. */
  close(): Promise<void>;
}

const UPKEEP_INTERVAL_MS = 5000;

/** Listens and restores the saved table. Throws ConfigError for a setting that this host cannot honour. */
export async function startGateway(
  config: ServerConfig,
  plane: DataPlane,
  env: Environment,
  isDown?: IsDown,
): Promise<RunningGateway> {
  const { listen, stateDir, tls } = config;
  await needed(`stateDir: ${stateDir} must be a folder that berth-gateway can write`, async () => {
    await mkdir(stateDir, { recursive: true, mode: 0o700 });
    await access(stateDir, constants.W_OK);
  });
  const listener = await openListener(config, env.log);
  const agent = new Agent(plane, stateDir, env);
  listener.serve(routes(agent, isDown, config.secret, env));
  await agent.restore();
  env.log.info("Listening", { ...listen, tls: tls !== undefined });

  const closing = new AbortController();
  const upkeep = every(UPKEEP_INTERVAL_MS, env, closing.signal, async () => {
    await agent.repair();
    await listener.renewCertificate();
  });
  return {
    async close() {
      closing.abort();
      listener.close();
      await upkeep;
      await agent.close();
    },
  };
}

async function every(ms: number, { clock }: Environment, signal: AbortSignal, work: () => Promise<void>) {
  for (;;) {
    await pause(clock, ms, signal);
    if (signal.aborted) return;
    await work();
  }
}

import type { BerthAgentConfig } from "../../pkg/config/agent.ts";
import { startForwarder } from "../../pkg/gateway/forwarder.ts";
import { withFailover } from "../../pkg/gateway/keepalived/announcer.ts";
import { type RunningGateway, startGateway } from "../../pkg/gateway/server.ts";
import type { Environment } from "../../pkg/runtime/environment.ts";

/** The gateway on its own YAML file, speaking berth's protocol. */
export async function startOwnMode(config: BerthAgentConfig, env: Environment): Promise<RunningGateway> {
  const forwarder = await startForwarder(config, env);
  const plane = await withFailover(forwarder, config.failover, env);
  const gateway = await startGateway(config, plane, env, forwarder.isDown);
  return { close: () => gateway.close().finally(() => forwarder.close()) };
}

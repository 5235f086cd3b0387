import type { BerthAgentConfig } from "../../pkg/config/agent.ts";
import { withFailover } from "../../pkg/gateway/keepalived/announcer.ts";
import { Nftables } from "../../pkg/gateway/nftables/nftables.ts";
import { type RunningGateway, startGateway } from "../../pkg/gateway/server.ts";
import type { Environment } from "../../pkg/runtime/environment.ts";

/** The gateway on its own YAML file, speaking berth's protocol. */
export async function startOwnMode(config: BerthAgentConfig, env: Environment): Promise<RunningGateway> {
  const nftables = new Nftables(config.nftables, env.clock);
  await nftables.check();
  return startGateway(config, await withFailover(nftables, config.failover, env), env);
}

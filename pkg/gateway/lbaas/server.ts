import type { LbaasAgentConfig } from "../../config/agent.ts";
import type { Environment } from "../../runtime/environment.ts";
import { LBAAS_PATH } from "../../wire/lbaas.ts";
import { openListener } from "../listener.ts";
import { router } from "../router.ts";
import type { RunningGateway } from "../server.ts";
import { Applier } from "./applier.ts";
import { applyRoute } from "./apply-route.ts";

/** Stands in for a ch-k8s-lbaas agent. Throws ConfigError for a setting that this host cannot honour. */
export async function startLbaasGateway(config: LbaasAgentConfig, env: Environment): Promise<RunningGateway> {
  const applier = new Applier(config, env);
  await applier.check();
  const listener = await openListener(config, env.log, "bind-port");
  listener.serve(router({ [LBAAS_PATH]: applyRoute(applier, config.secret, env) }, env));
  await applier.restore();
  env.log.info("Listening", { ...config.listen, protocol: "ch-k8s-lbaas" });
  return {
    close() {
      listener.close();
      return applier.close();
    },
  };
}

import { once } from "node:events";
import { access, constants, mkdir, readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import type { BerthAgentConfig } from "../config/agent.ts";
import { ConfigError } from "../config/error.ts";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { Agent } from "./agent.ts";
import type { DataPlane } from "./dataplane.ts";
import { routes } from "./routes.ts";

export type ServerConfig = Pick<BerthAgentConfig, "listen" | "secret" | "tls" | "stateDir">;

export interface RunningGateway {
  /** Lets an update under way finish, and saves the table. The rules stay in force. */
  close(): Promise<void>;
}

const UPKEEP_INTERVAL_MS = 5000;
const MAX_CONNECTIONS = 256;
const TIMEOUTS = {
  handshakeTimeout: 5000,
  headersTimeout: 5000,
  requestTimeout: 30_000,
  keepAliveTimeout: 30_000,
  connectionsCheckingInterval: 1000,
};

/** Listens and restores the saved table. Throws ConfigError for a setting that this host cannot honour. */
export async function startGateway(config: ServerConfig, plane: DataPlane, env: Environment): Promise<RunningGateway> {
  const { listen, stateDir, tls } = config;
  await needed(`stateDir: ${stateDir} must be a folder that berth-gateway can write`, async () => {
    await mkdir(stateDir, { recursive: true, mode: 0o700 });
    await access(stateDir, constants.W_OK);
  });
  const secure = tls && {
    tls,
    server: await needed("tls: certFile and keyFile must be a PEM certificate and its key", async () =>
      https.createServer({ ...TIMEOUTS, ...(await readIdentity(tls)) }),
    ),
  };
  const server = secure?.server ?? http.createServer(TIMEOUTS);
  server.maxConnections = MAX_CONNECTIONS;

  // The port comes first: a second copy, started by mistake, must fail before it has touched the first one's rules.
  await needed(`listen: port ${listen.port} of ${listen.address} must be free and on this host`, () =>
    once(server.listen(listen.port, listen.address), "listening"),
  );
  const agent = new Agent(plane, stateDir, env);
  server.on("request", routes(agent, config.secret, env));
  server.on("error", (error) => env.log.error("Cannot accept a connection", { error: describeError(error) }));
  await agent.restore();
  env.log.info("Listening", { ...listen, tls: tls !== undefined });

  const closing = new AbortController();
  const upkeep = every(UPKEEP_INTERVAL_MS, env, closing.signal, async () => {
    await agent.repair();
    try {
      secure?.server.setSecureContext(await readIdentity(secure.tls));
    } catch (error) {
      env.log.warn("Cannot reload the certificate; keeping the last one", { error: describeError(error) });
    }
  });
  return {
    async close() {
      closing.abort();
      server.close();
      server.closeAllConnections();
      await upkeep;
      await agent.close();
    },
  };
}

async function readIdentity({ certFile, keyFile }: NonNullable<ServerConfig["tls"]>) {
  return { cert: await readFile(certFile), key: await readFile(keyFile) };
}

async function needed<T>(requirement: string, attempt: () => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    throw new ConfigError([`${requirement} (${describeError(error)})`]);
  }
}

async function every(ms: number, { clock }: Environment, signal: AbortSignal, work: () => Promise<void>) {
  for (;;) {
    await pause(clock, ms, signal);
    if (signal.aborted) return;
    await work();
  }
}

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { LIMITS, readFileWithin } from "../bounded/read.ts";
import type { BerthAgentConfig } from "../config/agent.ts";
import { describeError, type Logger } from "../observability/logger.ts";
import { needed } from "./needed.ts";

type ListenerConfig = Pick<BerthAgentConfig, "listen" | "tls">;

export interface Listener {
  serve(handler: http.RequestListener): void;
  /** Reads the certificate's files again, if there are any. Never rejects. */
  renewCertificate(): Promise<void>;
  close(): void;
}

const MAX_CONNECTIONS = 256;
const TIMEOUTS = {
  handshakeTimeout: 5000,
  headersTimeout: 5000,
  requestTimeout: 30_000,
  keepAliveTimeout: 30_000,
  connectionsCheckingInterval: 1000,
};

/**
 * Takes the port, or throws ConfigError, in which `key` names the setting. Call it before touching the host: a second
 * copy, started by mistake, must fail before it has changed the first one's rules.
 */
export async function openListener({ listen, tls }: ListenerConfig, log: Logger, key = "listen"): Promise<Listener> {
  const secure = tls && {
    tls,
    server: await needed("tls: certFile and keyFile must be a PEM certificate and its key", async () =>
      https.createServer({ ...TIMEOUTS, ...(await readIdentity(tls)) }),
    ),
  };
  const server = secure?.server ?? http.createServer(TIMEOUTS);
  server.maxConnections = MAX_CONNECTIONS;
  await needed(`${key}: port ${listen.port} of ${listen.address} must be free and on this host`, () =>
    once(server.listen(listen.port, listen.address), "listening"),
  );
  server.on("error", (error) => log.error("Cannot accept a connection", { error: describeError(error) }));
  return {
    serve: (handler) => void server.on("request", handler),
    async renewCertificate() {
      try {
        secure?.server.setSecureContext(await readIdentity(secure.tls));
      } catch (error) {
        log.warn("Cannot reload the certificate; keeping the last one", { error: describeError(error) });
      }
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

async function readIdentity({ certFile, keyFile }: NonNullable<ListenerConfig["tls"]>) {
  return {
    cert: await readFileWithin(certFile, LIMITS.settingsFile),
    key: await readFileWithin(keyFile, LIMITS.settingsFile),
  };
}

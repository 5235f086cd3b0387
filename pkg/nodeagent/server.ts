import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { ConfigError } from "../config/error.ts";
import { type Check, HEALTH_PATHS, healthReport } from "../observability/health.ts";
import { describeError } from "../observability/logger.ts";
import type { Environment } from "../runtime/environment.ts";

export interface HttpAddress {
  readonly host: string;
  readonly port: number;
}

const BASE = "http://berth-node";
const MAX_CONNECTIONS = 64;

/** Serves health and metrics. Call it before touching the host, so that a second copy fails here and changes nothing. */
export async function serveStatus(
  { host, port }: HttpAddress,
  checks: readonly Check[],
  { log, metrics }: Environment,
): Promise<Server> {
  async function reply(target: string): Promise<{ status: number; body: string; type?: string }> {
    const url = new URL(URL.canParse(target, BASE) ? target : "/", BASE);
    if (HEALTH_PATHS.includes(url.pathname)) return healthReport(checks, url);
    if (url.pathname === "/metrics") return { status: 200, body: await metrics.metrics(), type: metrics.contentType };
    return { status: 404, body: `berth-node serves ${HEALTH_PATHS.join(", ")} and /metrics\n` };
  }

  const server = createServer({ headersTimeout: 5000, requestTimeout: 10_000 }, (request, response) => {
    reply(request.url ?? "/")
      .then(({ status, body, type = "text/plain; charset=utf-8" }) => {
        response.writeHead(status, { "content-type": type }).end(body);
      })
      .catch((error: unknown) => {
        log.error("Cannot answer a request", { error: describeError(error) });
        response.destroy();
      });
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    const requirement = `port ${port} of ${host} must be free and on this host; is another berth-node running?`;
    throw new ConfigError([`--http-address: ${requirement} (${describeError(error)})`]);
  });
  return server.on("error", (error) => log.error("Cannot accept a connection", { error: describeError(error) }));
}

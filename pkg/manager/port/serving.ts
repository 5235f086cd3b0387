import type { Registry } from "prom-client";
import type { Config } from "../../config/config.ts";
import { ConfigError } from "../../config/error.ts";
import { KubeClient } from "../../kube/client.ts";
import type { Connection } from "../../kube/connection.ts";
import type { Check } from "../../observability/health.ts";
import type { Logger } from "../../observability/logger.ts";
import { ListenError, type Page, type Port, type PortOptions, servePort } from "../../observability/secure-port.ts";
import { registerHealthMetrics } from "../../observability/slis.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { PlanExecutor } from "../../runtime/executor.ts";
import { delegatedGuard } from "./access.ts";
import { accessReviewer, tokenReviewer } from "./reviews.ts";
import { Trust, type TrustOptions } from "./trust.ts";

export interface SecurePort {
  readonly address: string;
  readonly port: number;
  readonly trust: TrustOptions;
  readonly authentication: {
    readonly connection: Connection | undefined;
    readonly skipLookup: boolean;
    readonly keepMs: number;
  };
  readonly authorization: {
    readonly connection: Connection | undefined;
    readonly openPaths: readonly string[];
    readonly keepMs: { readonly allowed: number; readonly refused: number };
  };
  /** For `/configz`, so it holds no secret. */
  readonly flags: object;
}

export interface Serving {
  readonly secure?: SecurePort | undefined;
  readonly plain?: Config["plainPort"];
}

interface Sources extends Environment {
  readonly executor: PlanExecutor;
  readonly checks: readonly Check[];
}

type Close = () => Promise<void>;

const metricsPage = (registry: Registry): Page => ({
  contentType: registry.contentType,
  render: () => registry.metrics(),
});
const jsonPage = (read: () => object): Page => ({
  contentType: "application/json",
  render: () => JSON.stringify(read(), null, 2),
});

/** Opens the ports, and resolves to the function that closes them. Throws ConfigError if it cannot listen. */
export async function serve({ secure, plain }: Serving, sources: Sources): Promise<Close> {
  const { checks, metrics, log } = sources;
  const closers: Close[] = [];
  if (secure) closers.push(await serveSecurely(secure, sources));
  if (plain) {
    const options = { ...plain, checks, pages: new Map([["/metrics", metricsPage(metrics)]]) };
    closers.push((await listen(options, { address: "bind-address", port: "bind-port" }, log)).close);
  }
  return async () => {
    for (const close of closers) await close();
  };
}

async function serveSecurely(settings: SecurePort, sources: Sources): Promise<Close> {
  const { address, port, authentication, authorization, flags } = settings;
  const { executor, checks, metrics, log } = sources;
  const closing = new AbortController();
  const { signal } = closing;
  const trust = await Trust.load(settings.trust, sources);
  const [tokens, access] = [authentication, authorization].map(
    ({ connection }) => connection && new KubeClient(connection, sources),
  );
  const guard = delegatedGuard(
    {
      openPaths: authorization.openPaths,
      authorities: () => trust.authorities(),
      reviewToken: tokens && tokenReviewer(tokens, authentication.keepMs, signal),
      reviewAccess: access && accessReviewer(access, authorization.keepMs, signal),
    },
    sources,
  );
  const pages = new Map([
    ["/metrics", metricsPage(metrics)],
    ["/metrics/slis", metricsPage(registerHealthMetrics(metrics, checks))],
    ["/configz", jsonPage(() => ({ flags }))],
    ["/debug/plans", jsonPage(() => executor.report())],
  ]);
  const options = { address, port, tls: trust.tls(), checks, pages, guard };
  const server = await listen(options, { address: "--bind-address", port: "--secure-port" }, log);
  const following = trust.follow(authentication.skipLookup ? undefined : tokens, server.setTLS, signal);
  return async () => {
    closing.abort();
    await following;
    for (const client of [tokens, access]) client?.close();
    await server.close();
  };
}

/** `names` are the settings that chose the address and the port. */
async function listen(options: PortOptions, names: Record<"address" | "port", string>, log: Logger): Promise<Port> {
  const { address = "all addresses", port } = options;
  try {
    const server = await servePort(options, log);
    log.info("Serving health and metrics", { address, port });
    return server;
  } catch (error) {
    if (!(error instanceof ListenError)) throw error;
    const fixes = new Map([
      ["EADDRINUSE", `another program has that port; stop it, or choose another ${names.port}`],
      ["EADDRNOTAVAIL", `this machine has no such address; correct ${names.address}`],
      ["EACCES", `this user may not take that port; choose a ${names.port} above 1023`],
    ]);
    const fix = fixes.get(error.code ?? "") ?? error.message;
    throw new ConfigError([`${names.port}: cannot listen on ${address}, port ${port}: ${fix}`]);
  }
}

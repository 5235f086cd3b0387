import type { Config } from "../config/config.ts";
import { ConfigError } from "../config/error.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KeyPair, selfSignedKeyPair } from "../observability/certificate.ts";
import type { Check } from "../observability/health.ts";
import type { Logger } from "../observability/logger.ts";
import { ListenError, type Page, type PortOptions, servePort } from "../observability/secure-port.ts";
import type { Environment } from "../runtime/environment.ts";
import type { PlanExecutor } from "../runtime/executor.ts";
import { delegatedGuard } from "./access.ts";

export interface Serving {
  readonly address: string;
  /** 0 serves nothing. */
  readonly port: number;
  /** Self-signed if absent. */
  readonly keyPair?: KeyPair | undefined;
  readonly openPaths: readonly string[];
  readonly plain?: Config["plainPort"];
}

interface Sources extends Environment {
  readonly kube: KubeClient;
  readonly executor: PlanExecutor;
  readonly checks: readonly Check[];
}

type Close = () => Promise<void>;

/** Opens the ports, and resolves to the function that closes them. Throws ConfigError if it cannot listen. */
export async function serve(
  { address, port, keyPair, openPaths, plain }: Serving,
  { kube, executor, checks, metrics, clock, log }: Sources,
  signal: AbortSignal,
): Promise<Close> {
  const open = new Map<string, Page>([
    ["/metrics", { contentType: metrics.contentType, render: () => metrics.metrics() }],
  ]);
  const plans = { contentType: "application/json", render: () => JSON.stringify(executor.report(), null, 2) };
  const closers: Close[] = [];
  if (port !== 0) {
    keyPair ??= await selfSignedKeyPair("berth-ccm", clock.now());
    const pages = new Map([...open, ["/debug/plans", plans]]);
    const options = { address, port, keyPair, checks, pages, guard: delegatedGuard(kube, openPaths, signal) };
    closers.push(await listen(options, { address: "--bind-address", port: "--secure-port" }, log));
  }
  if (plain) {
    const options = { ...plain, checks, pages: open };
    closers.push(await listen(options, { address: "bind-address", port: "bind-port" }, log));
  }
  return async () => {
    for (const close of closers) await close();
  };
}

/** `names` are the settings that chose the address and the port. */
async function listen(options: PortOptions, names: Record<"address" | "port", string>, log: Logger): Promise<Close> {
  const { address = "all addresses", port } = options;
  try {
    const close = await servePort(options, log);
    log.info("Serving health and metrics", { address, port });
    return close;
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

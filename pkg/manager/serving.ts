import { ConfigError } from "../config/error.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KeyPair, selfSignedKeyPair } from "../observability/certificate.ts";
import type { Check } from "../observability/health.ts";
import { ListenError, type Page, serveSecurePort } from "../observability/secure-port.ts";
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
}

interface Sources extends Environment {
  readonly kube: KubeClient;
  readonly executor: PlanExecutor;
  readonly checks: readonly Check[];
}

const FIXES = new Map([
  ["EADDRINUSE", "another program has that port; stop it, or choose another --secure-port"],
  ["EADDRNOTAVAIL", "this machine has no such address; correct --bind-address"],
  ["EACCES", "this user may not take that port; choose a --secure-port above 1023"],
]);

/** Opens the secure port, and resolves to the function that closes it. Throws ConfigError if it cannot listen. */
export async function serve(
  { address, port, keyPair, openPaths }: Serving,
  { kube, executor, checks, metrics, clock, log }: Sources,
  signal: AbortSignal,
): Promise<() => Promise<void>> {
  if (port === 0) return async () => {};
  const pages = new Map<string, Page>([
    ["/metrics", { contentType: metrics.contentType, render: () => metrics.metrics() }],
    ["/debug/plans", { contentType: "application/json", render: () => JSON.stringify(executor.report(), null, 2) }],
  ]);
  const guard = delegatedGuard(kube, openPaths, signal);
  keyPair ??= await selfSignedKeyPair("berth-ccm", clock.now());
  try {
    const close = await serveSecurePort({ address, port, keyPair, checks, pages, guard }, log);
    log.info("Serving health and metrics", { address, port });
    return close;
  } catch (error) {
    if (!(error instanceof ListenError)) throw error;
    const fix = FIXES.get(error.code ?? "") ?? error.message;
    throw new ConfigError([`--secure-port: cannot listen on ${address}, port ${port}: ${fix}`]);
  }
}

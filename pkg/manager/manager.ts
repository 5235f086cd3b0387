import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { CloudProvider, ProviderDefinition } from "../cloudprovider/provider.ts";
import type { Config } from "../config/config.ts";
import type { ControllerDefinition, Tuning } from "../controllers/controller.ts";
import { KubeClient } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { type ElectionOptions, runAsLeader } from "../kube/election.ts";
import type { RateLimit } from "../kube/throttle.ts";
import type { Check } from "../observability/health.ts";
import type { Environment } from "../runtime/environment.ts";
import { PlanExecutor } from "../runtime/executor.ts";
import { untilAborted } from "../runtime/signals.ts";
import { loadBalancerBackEnds } from "./back-ends.ts";
import { findClusterID } from "./cluster-id.ts";
import { hostControllers } from "./hosting.ts";
import { leadAsAllowed } from "./leading.ts";
import { type Serving, serve } from "./serving.ts";

export interface ManagerOptions {
  readonly connection: Connection;
  readonly rateLimit?: RateLimit | undefined;
  readonly provider: ProviderDefinition;
  readonly cloudConfigFile?: string | undefined;
  readonly config: Config;
  readonly controllers: readonly ControllerDefinition[];
  readonly tuning: Tuning;
  /** An absent ID is read from the cluster. */
  readonly cluster: { readonly name: string; readonly id?: string | undefined };
  /** Absent when this process is the only one. */
  readonly election?: Pick<ElectionOptions, "lease" | "timings"> | undefined;
  readonly serving: Serving;
}

/**
 * Starts the secure port, the provider, the election, the caches and the controllers, in that order, and stops them in
 * reverse once the signal aborts. After a rejection work may still be under way, so the process must exit.
 */
export async function runManager(options: ManagerOptions, env: Environment, signal: AbortSignal): Promise<void> {
  const { config, tuning, election, cloudConfigFile } = options;
  setMaxListeners(0, signal);
  const kube = new KubeClient(options.connection, env, { rateLimit: options.rateLimit });
  const executor = new PlanExecutor(env);

  let waitingFor: string | undefined = "the cluster's ID";
  const checks: Check[] = [
    { name: "ping", affects: "liveness", problem: () => undefined },
    { name: "started", affects: "readiness", problem: () => waitingFor && `waiting for ${waitingFor}` },
    { name: "shutdown", affects: "readiness", problem: () => (signal.aborted ? "stopping" : undefined) },
  ];
  const closePort = await serve(options.serving, { ...env, kube, executor, checks }, signal);

  let cloud: CloudProvider | undefined;
  try {
    const cluster = { name: options.cluster.name, id: options.cluster.id ?? (await findClusterID(kube, env, signal)) };
    env.log.info("Serving the cluster", cluster);
    waitingFor = "the provider";
    cloud = await untilAborted(
      Promise.resolve(options.provider.create({ ...env, cluster, cloudConfigFile, plans: executor })),
      signal,
    );
    waitingFor = undefined;

    const parts = { ...env, cluster, config, tuning, kube, executor, cloud };
    const shared = { ...parts, loadBalancers: loadBalancerBackEnds(parts) };
    const lead = (leading: AbortSignal): Promise<void> => {
      waitingFor = "the caches to fill";
      return hostControllers(options.controllers, shared, () => (waitingFor = undefined), leading);
    };
    const identity = `${hostname()}_${randomUUID()}`;
    const elect = config.origin === "lbaas" ? leadAsAllowed : runAsLeader;
    await (election ? elect({ ...election, client: kube, identity }, env, signal, lead) : lead(signal));
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error;
  } finally {
    cloud?.close?.();
    kube.close();
    await closePort();
  }
}

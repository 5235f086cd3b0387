import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { CloudProvider, ProviderDefinition } from "../cloudprovider/provider.ts";
import type { Config } from "../config/config.ts";
import type { ControllerDefinition, Tuning } from "../controllers/controller.ts";
import { Accounts } from "../kube/accounts.ts";
import { KubeClient } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { type ElectionOptions, LeaseLostError, runAsLeader } from "../kube/election.ts";
import type { RateLimit } from "../kube/throttle.ts";
import type { Environment } from "../runtime/environment.ts";
import { PlanExecutor } from "../runtime/executor.ts";
import { Fence } from "../runtime/fence.ts";
import { untilAborted } from "../runtime/signals.ts";
import { loadBalancerBackEnds } from "./back-ends.ts";
import { findClusterID } from "./cluster-id.ts";
import { EventSenders } from "./event-senders.ts";
import { type Hosting, hostControllers } from "./hosting.ts";
import { type Lead, leadAsAllowed } from "./leading.ts";
import type { Migration } from "./migration.ts";
import { type Serving, serve } from "./port/serving.ts";
import { Status } from "./status.ts";

type Election = Pick<ElectionOptions, "lease" | "timings">;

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
  readonly election?: Election | undefined;
  /** More controllers, for a second Lease with the namespace and timings of `election`. */
  readonly migration?: Migration<ControllerDefinition> | undefined;
  /** Whether each controller writes as a ServiceAccount of its own. */
  readonly ownAccounts: boolean;
  readonly serving: Serving;
}

/** What berth-ccm would do, apart from how it reaches the API server and what it listens on. */
export type Hosted = Omit<ManagerOptions, "connection" | "serving">;

/**
 * Starts the secure port, the provider, the election, the caches and the controllers, in that order, and stops them in
 * reverse once the signal aborts. After a rejection work may still be under way, so the process must exit.
 */
export async function runManager(options: ManagerOptions, given: Environment, signal: AbortSignal): Promise<void> {
  const env = { ...given, fence: new Fence(given.clock) };
  const { config, tuning, election, migration, cloudConfigFile } = options;
  setMaxListeners(0, signal);
  const kube = new KubeClient(options.connection, env, { rateLimit: options.rateLimit });
  const executor = new PlanExecutor(env);
  const accounts = options.ownAccounts ? new Accounts(kube, options.connection, env) : undefined;
  const senders = new EventSenders(env);
  const status = new Status({ elects: election !== undefined, clock: env.clock }, signal);
  const closePort = await serve(options.serving, { ...env, executor, checks: status.checks });

  let cloud: CloudProvider | undefined;
  let deposed = false;
  try {
    const cluster = { name: options.cluster.name, id: options.cluster.id ?? (await findClusterID(kube, env, signal)) };
    env.log.info("Serving the cluster", cluster);
    status.waitingFor = "the provider";
    cloud = await untilAborted(
      Promise.resolve(options.provider.create({ ...env, cluster, cloudConfigFile, plans: executor })),
      signal,
    );
    status.waitingFor = undefined;

    const parts = { ...env, cluster, config, tuning, kube, executor, cloud };
    const shared = { ...parts, loadBalancers: loadBalancerBackEnds(parts) };
    const identity = `${hostname()}_${randomUUID()}`;
    const candidate = ({ lease, timings }: Election, name = lease.name): ElectionOptions => ({
      lease: { ...lease, name },
      timings,
      client: kube,
      identity,
      onHeld: (expiresAt) => status.holdsLease(name, expiresAt),
    });
    const hosting: Hosting = {
      controllers: options.controllers,
      migration: election &&
        migration && {
          controllers: migration.controllers,
          elect: (stop, lead) => runAsLeader(candidate(election, migration.leaseName), env, stop, lead),
        },
      accounts,
      senders,
      onSynced: () => (status.waitingFor = undefined),
      onStart: ({ name }) => status.runsController(name),
    };
    const lead: Lead = (leading) => {
      status.waitingFor = "the caches to fill";
      return hostControllers(hosting, shared, leading);
    };
    const elect = config.origin === "lbaas" ? leadAsAllowed : runAsLeader;
    await (election ? elect(candidate(election), env, signal, lead) : lead(signal));
  } catch (error) {
    deposed = error instanceof LeaseLostError;
    if (!signal.aborted || error !== signal.reason) throw error;
  } finally {
    cloud?.close?.();
    if (!deposed) await senders.flush();
    accounts?.close();
    kube.close();
    await closePort();
  }
}

import type { LoadBalancer } from "../cloudprovider/loadbalancer.ts";
import type { Forecast } from "../cloudprovider/forecast.ts";
import type { CloudProvider, Cluster } from "../cloudprovider/provider.ts";
import type { Config } from "../config/config.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Recorder } from "../kube/events.ts";
import type { Informers } from "../kube/informers.ts";
import type { Environment } from "../runtime/environment.ts";
import type { PlanExecutor } from "../runtime/executor.ts";

/** What the command line says about controllers. An absent count of workers leaves the choice to the controller. */
export interface Tuning {
  readonly nodeMonitorPeriodMs: number;
  readonly nodeStatusUpdateFrequencyMs: number;
  readonly nodeWorkers?: number | undefined;
  readonly nodeRefreshWorkers?: number | undefined;
  readonly serviceWorkers?: number | undefined;
  readonly configureRoutes: boolean;
  /** Canonical, and at most one of each family. Empty without `--cluster-cidr`. */
  readonly clusterCIDRs: readonly string[];
  readonly routePeriodMs: number;
}

export interface ControllerContext extends Environment {
  readonly cluster: Cluster;
  readonly config: Config;
  readonly tuning: Tuning;
  readonly kube: KubeClient;
  /** Ask for informers in `create`: all of them have synced before any controller runs. */
  readonly informers: Informers;
  /** Records events as this controller's component. */
  readonly events: Recorder;
  readonly executor: PlanExecutor;
  readonly cloud: CloudProvider;
  /** The load balancer back ends that are configured, by name. */
  readonly loadBalancers: ReadonlyMap<string, LoadBalancer>;
}

/** A controller that has nothing to do here. */
export interface Skipped {
  readonly kind: "skipped";
  readonly reason: string;
}

export type Controller =
  | {
      readonly kind: "ready";
      /** Resolves once the signal has aborted and all work has stopped. */
      run(signal: AbortSignal): Promise<void>;
      /** What `run` would do now, by the same planners. Called in its place once the caches have synced. Only reads. */
      preview?(signal: AbortSignal): Promise<readonly Forecast[] | Skipped>;
    }
  | Skipped;

export interface ControllerDefinition {
  /** The canonical name in `--controllers`. */
  readonly name: string;
  /** The short name in `--controllers`, which metrics and logs use. */
  readonly alias: string;
  /** The alias of the controller that it serves. It runs whenever that one does, unless it is turned off by name. */
  readonly accompanies?: string;
  /** Its configuration turns it on, so it runs under any `--controllers` that does not turn it off by name. */
  readonly implied?: true;
  /** The source of its events. */
  readonly component: string;
  /** The ServiceAccount that it writes as under `--use-service-account-credentials`. Its built-in role must suffice. */
  readonly account?: string;
  /** Does no I/O. */
  create(context: ControllerContext): Controller;
}

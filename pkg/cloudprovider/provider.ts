import type { Registry } from "prom-client";
import type { Addresses } from "./addresses.ts";
import type { Instances } from "./instances.ts";
import type { Interfaces } from "./interfaces.ts";
import type { L3Ports } from "./l3ports.ts";
import type { LoadBalancer, Pending } from "./loadbalancer.ts";
import type { Routes } from "./routes.ts";

/** A cloud, as small optional capabilities. A controller whose capability is absent does not start. */
export interface CloudProvider {
  readonly instances?: Instances | undefined;
  /** `name` is what Services call it in `berth-ccm.dev/backend`. */
  readonly loadBalancer?: (LoadBalancer & { readonly name: string }) | undefined;
  readonly l3Ports?: L3Ports | undefined;
  readonly routes?: Routes | undefined;
  readonly interfaces?: Interfaces | undefined;
  readonly addresses?: Addresses | undefined;
  /** Lets go of connections. Called once, after every controller has stopped. */
  close?(): void;
}

export interface Cluster {
  /** The value of `--cluster-name`. Several clusters may share it. */
  readonly name: string;
  /** Unique, and what marks a cloud resource as this cluster's. */
  readonly id: string;
}

type LogLine = (message: string, fields?: Readonly<Record<string, string | number | boolean | undefined>>) => void;

export interface ProviderLogger {
  error: LogLine;
  warn: LogLine;
  info: LogLine;
  debug: LogLine;
  child(fields: NonNullable<Parameters<LogLine>[1]>): ProviderLogger;
}

/** One change in a plan. It runs once the steps that it `needs` are done and no other step holds one of its `locks`. */
export interface PlanStep {
  readonly name: string;
  readonly needs?: readonly string[];
  /** Keys of the resources that it touches, such as `port/<id>`. All controllers share them. */
  readonly locks?: readonly string[];
  /** A step that has to wait holds back those that need it. */
  run(signal: AbortSignal): Promise<Pending | void>;
}

export interface PlanRunner {
  /** Throws the first failure, or else gives the shortest wait. */
  execute(
    plan: { readonly name: string; readonly steps: readonly PlanStep[] },
    signal: AbortSignal,
  ): Promise<{ readonly kind: "done" } | Pending>;
}

export interface ProviderContext {
  readonly cluster: Cluster;
  /** The value of `--cloud-config`. */
  readonly cloudConfigFile?: string | undefined;
  readonly log: ProviderLogger;
  readonly metrics: Registry;
  readonly plans: PlanRunner;
  /** In milliseconds. `after` returns the function that cancels the timer. */
  readonly clock: { now(): number; monotonic(): number; after(ms: number, callback: () => void): () => void };
}

export interface ProviderDefinition {
  /** What `--cloud-provider` calls it. */
  readonly name: string;
  /** Must not wait for the cloud: an outage is for the controllers to retry and report. */
  create(context: ProviderContext): CloudProvider | Promise<CloudProvider>;
}

import type { Registry } from "prom-client";
import type { Instances } from "./instances.ts";
import type { L3Ports } from "./l3ports.ts";

/** A cloud, as small optional capabilities. A controller whose capability is absent does not start. */
export interface CloudProvider {
  readonly instances?: Instances | undefined;
  readonly l3Ports?: L3Ports | undefined;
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

export interface ProviderContext {
  readonly cluster: Cluster;
  /** The value of `--cloud-config`. */
  readonly cloudConfigFile?: string | undefined;
  readonly log: ProviderLogger;
  readonly metrics: Registry;
  /** In milliseconds. `after` returns the function that cancels the timer. */
  readonly clock: { now(): number; monotonic(): number; after(ms: number, callback: () => void): () => void };
}

export interface ProviderDefinition {
  /** What `--cloud-provider` calls it. */
  readonly name: string;
  /** Must not wait for the cloud: an outage is for the controllers to retry and report. */
  create(context: ProviderContext): CloudProvider | Promise<CloudProvider>;
}

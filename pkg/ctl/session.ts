import { Registry } from "prom-client";
import type { CloudProvider, Cluster } from "../cloudprovider/provider.ts";
import { ConfigError } from "../config/error.ts";
import { KubeClient } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { isForbidden, NoAnswerError } from "../kube/errors.ts";
import { namespaces } from "../kube/resources.ts";
import { readClusterID } from "../manager/cluster-id.ts";
import type { Hosted } from "../manager/manager.ts";
import type { Logger } from "../observability/logger.ts";
import { apiRoot } from "../openstack/catalog.ts";
import { UnreachableError } from "../openstack/errors.ts";
import { OpenStack } from "../openstack/openstack.ts";
import { systemClock } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { PlanExecutor } from "../runtime/executor.ts";
import { DeadlineError, withDeadline } from "../runtime/signals.ts";
import { Seal } from "./seal.ts";
import type { Terminal } from "./terminal.ts";

/** What the command line gives. Files are read only when a command needs them. */
export interface Invocation {
  readonly terminal: Terminal;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly output: "table" | "wide" | "json" | "yaml";
  /** Absent for all namespaces. */
  readonly namespace: string | undefined;
  readonly userAgent: string;
  readonly clusterName: string;
  readonly clusterID: string | undefined;
  /** Whether `--cloud-config` or `--config` is given. */
  readonly isConfigured: boolean;
  /** Throws ConfigError. */
  readSettings(): Promise<{ readonly options: Hosted; readonly warnings: readonly string[] }>;
  /** Throws ConnectionError. */
  loadConnection(): Promise<Connection>;
}

/** Whether a command has found something for the operator to look at. It decides the exit code. */
export type Verdict = "fine" | "findings";

/** berth-ccm waits far longer for an answer, but nobody is watching it. */
const FIRST_CONTACT = { clock: systemClock, ms: 10_000, what: "the first request" };

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => (made ??= make());
}

/** One run of berthctl: the clients that its command asks for, each made once. None can write before `allowWrites`. */
export class Session {
  readonly given: Invocation;
  readonly env: Environment;
  readonly executor: PlanExecutor;
  readonly #seal = new Seal(systemClock);
  readonly #opened: { close?(): void }[] = [];

  constructor(given: Invocation) {
    this.given = given;
    this.env = { log: given.log, clock: systemClock, metrics: new Registry(), fence: this.#seal };
    this.executor = new PlanExecutor(this.env);
  }

  readonly settings = once(() => this.given.readSettings());

  readonly connection = once(() => this.given.loadConnection());

  /** Resolves once the API server has answered. */
  readonly kube = once(async () => {
    const connection = await this.connection();
    const kube = this.#keep(new KubeClient(connection, this.env));
    await this.#greet(kube, (late) => new NoAnswerError(connection.server, late));
    return kube;
  });

  readonly cluster = once(async (): Promise<Cluster> => {
    const { clusterName, clusterID, signal } = this.given;
    const id = clusterID ?? (await readClusterID(await this.kube(), signal));
    if (id === undefined)
      throw new Error("there is no Service default/kubernetes to name the cluster; pass --cluster-id");
    return { name: clusterName, id };
  });

  /** The provider, as berth-ccm would make it. */
  readonly cloud = once(async (): Promise<CloudProvider> => {
    const { provider, cloudConfigFile } = (await this.settings()).options;
    // The provider would try a wrong password again and again, and Keystone can lock an account for that.
    await this.openstack();
    const context = { ...this.env, cluster: await this.cluster(), cloudConfigFile, plans: this.executor };
    return this.#keep(await provider.create(context));
  });

  /** For what lies below the provider's interface. Resolves once it has logged in. Absent if the provider is another. */
  readonly openstack = once(async (): Promise<OpenStack | undefined> => {
    const { provider, config } = (await this.settings()).options;
    if (provider.name !== "openstack" || !config.openstack) return undefined;
    const { auth, requestTimeoutMs: timeoutMs } = config.openstack;
    const options = { timeoutMs, userAgent: this.given.userAgent, proxyVariables: process.env };
    const cloud = this.#keep(new OpenStack(auth, options, { ...this.env, metrics: new Registry() }));
    const silence = `no answer from keystone at ${apiRoot("keystone", auth.authURL).origin}`;
    const facts = { service: "keystone", failure: "timeout" } as const;
    await this.#greet(cloud, (late) => new UnreachableError(`${silence}: ${late.message}`, facts));
    return cloud;
  });

  /** A misspelt namespace would pass for one where all is well. Throws ConfigError. */
  async checkNamespace(): Promise<void> {
    const { namespace: name, signal } = this.given;
    if (name === undefined) return;
    try {
      if (await (await this.kube()).get(namespaces, { name }, signal)) return;
    } catch (error) {
      if (isForbidden(error)) return;
      throw error;
    }
    throw new ConfigError([`--namespace: the cluster has no namespace ${name}; kubectl get namespaces lists them`]);
  }

  allowWrites(): void {
    this.#seal.lift();
  }

  /** Prints `data` under `-o json` or `-o yaml`, and otherwise lets `show` print for a reader. */
  report(data: object, show: (terminal: Terminal, wide: boolean) => void): void {
    const { terminal, output } = this.given;
    if (output === "json" || output === "yaml") terminal.data(output, data);
    else show(terminal, output === "wide");
  }

  close(): void {
    for (const client of this.#opened.splice(0)) client.close?.();
  }

  async #greet(client: { greet(signal: AbortSignal): Promise<void> }, silence: (late: Error) => Error): Promise<void> {
    try {
      await withDeadline(FIRST_CONTACT, this.given.signal, (signal) => client.greet(signal));
    } catch (error) {
      throw error instanceof DeadlineError ? silence(error) : error;
    }
  }

  #keep<T extends { close?(): void }>(client: T): T {
    this.#opened.push(client);
    return client;
  }
}

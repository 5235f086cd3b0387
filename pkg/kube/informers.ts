import type { Environment } from "../runtime/environment.ts";
import { whenAborted } from "../runtime/signals.ts";
import type { KubeClient } from "./client.ts";
import { Informer } from "./informer.ts";
import type { KubeObject } from "./objects.ts";
import type { Resource } from "./resources.ts";

/** One informer for each kind that some controller asks for, shared by all that do. */
export class Informers {
  readonly #client: KubeClient;
  readonly #env: Environment;
  readonly #informers = new Map<Resource<KubeObject>, Pick<Informer<KubeObject>, "run">>();
  readonly #required = new Set<Pick<Informer<KubeObject>, "synced">>();
  readonly #views = new Map<object, unknown>();
  readonly #runs: Promise<void>[] = [];
  #running: AbortSignal | undefined;

  constructor(client: KubeClient, env: Environment) {
    this.#client = client;
    this.#env = env;
  }

  /** An informer first asked for during `run` starts at once. */
  of<T extends KubeObject>(resource: Resource<T>): Informer<T> {
    const informer = this.optional(resource);
    this.#required.add(informer);
    return informer;
  }

  /** As `of`, for a custom kind. Its CRD can go at any time, so `synced` does not wait for it. */
  optional<T extends KubeObject>(resource: Resource<T>): Informer<T> {
    const existing = this.#informers.get(resource);
    if (existing) return existing as Informer<T>;
    const informer = new Informer(this.#client, resource, this.#env);
    this.#informers.set(resource, informer);
    if (this.#running) this.#runs.push(informer.run(this.#running));
    return informer;
  }

  /** The one instance of a view of the cluster that several controllers share. The first to ask makes it. */
  view<A, V>(View: new (parts: A) => V, parts: A): V {
    if (!this.#views.has(View)) this.#views.set(View, new View(parts));
    return this.#views.get(View) as V;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#running = signal;
    for (const informer of this.#informers.values()) this.#runs.push(informer.run(signal));
    await whenAborted(signal);
    await Promise.all(this.#runs);
  }

  /** Resolves once every informer that `of` has given has synced. Rejects if the signal aborts first. */
  async synced(signal: AbortSignal): Promise<void> {
    for (const informer of this.#required) await informer.synced(signal);
  }
}

import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../kube/client.ts";
import { Informer } from "../../kube/informer.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Resource } from "../../kube/resources.ts";
import type { Environment } from "../../runtime/environment.ts";
import { whenAborted } from "../../runtime/signals.ts";
import { MultiMap } from "./multimap.ts";

export interface FeedParts extends Environment {
  readonly kube: KubeClient;
  readonly onState: () => void;
  /** Gets each topic under which something has changed. */
  readonly onChange: (topic: string) => void;
}

const content = (object: KubeObject | undefined): unknown =>
  object && { ...object, metadata: { ...object.metadata, resourceVersion: "" } };

/**
 * A cache of one kind, indexed by topic. Unlike the shared informers it reads nothing until it is wanted, and a role
 * that forbids the kind holds up nobody.
 */
export class Feed<T extends KubeObject> {
  /** Once synced it stays so: if the right is taken away, the last that was seen is better than nothing. */
  state: "loading" | "forbidden" | "synced" = "loading";
  /** The kind, as RBAC names it. */
  readonly name: string;
  readonly #parts: FeedParts;
  readonly #informer: Informer<T>;
  readonly #index = new MultiMap<T>();
  readonly #wanted = new AbortController();
  readonly #stopped = new AbortController();

  constructor(resource: Resource<T>, topicsOf: (object: T) => readonly string[], parts: FeedParts) {
    const { plural, apiVersion } = resource;
    this.name = [plural, ...apiVersion.split("/").slice(0, -1)].join(".");
    this.#parts = parts;
    this.#informer = new Informer(parts.kube, resource, parts, { onForbidden: () => this.#become("forbidden") });
    this.#informer.onChange((previous, current) => {
      const before = previous ? topicsOf(previous) : [];
      const after = current ? topicsOf(current) : [];
      if (previous) for (const topic of before) this.#index.delete(topic, previous);
      if (current) for (const topic of after) this.#index.add(topic, current);
      if (isDeepStrictEqual(content(previous), content(current))) return;
      for (const topic of [...before, ...after]) parts.onChange(topic);
    });
  }

  get(topic: string): T[] {
    return this.#index.get(topic);
  }

  want(): void {
    this.#wanted.abort();
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Resolves once it has been stopped. */
  async run(): Promise<void> {
    const { signal } = this.#stopped;
    await Promise.race([whenAborted(this.#wanted.signal), whenAborted(signal)]);
    const announcing = this.#informer.synced(signal).then(
      () => this.#become("synced"),
      () => {},
    );
    await Promise.all([this.#informer.run(signal), announcing]);
  }

  #become(state: "forbidden" | "synced"): void {
    if (state === this.state) return;
    this.state = state;
    this.#parts.onState();
  }
}

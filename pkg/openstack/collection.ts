import type { Api } from "./api.ts";
import { isNotFound, UnsafeRequestError } from "./errors.ts";
import { type Filter, matchesExactly, queriesFor } from "./query.ts";
import { type ResourceKind, ResourceReader } from "./resource.ts";

export interface Precondition {
  /** The `revision_number` that was read. If the resource has moved on, the call fails with 412 and changes nothing. */
  readonly revision?: number | undefined;
}

interface Deletion extends Precondition {
  readonly query?: URLSearchParams;
}

export interface CollectionKind<T> extends ResourceKind<T> {
  /** Lists ask for only these, which halves their time and size. */
  readonly fields?: readonly string[];
}

interface Item {
  readonly id: string;
  readonly name?: unknown;
  readonly description?: unknown;
}

/** One kind of resource in Neutron's style. There is no bulk create: one that fails part-way leaks addresses. */
export class Collection<T extends Item, Body extends object = never, Changes extends object = Partial<Body>> {
  readonly #api: Api;
  readonly #kind: CollectionKind<T>;
  readonly #reader: ResourceReader<T>;

  constructor(api: Api, kind: CollectionKind<T>) {
    this.#api = api;
    this.#kind = kind;
    this.#reader = new ResourceReader(api, kind);
  }

  /** All that match, from every page. A filter with an empty or undefined value is refused. */
  async list(filter: Filter, signal: AbortSignal): Promise<readonly T[]> {
    const found = new Map<string, T>();
    for (const query of queriesFor(filter)) {
      for (const field of this.#kind.fields ?? []) query.append("fields", field);
      for (const item of await this.#reader.list(query, signal)) found.set(item.id, item);
    }
    return [...found.values()].filter((item) => matchesExactly(item, filter));
  }

  /** Undefined only when the service itself says so. */
  get(id: string, signal: AbortSignal): Promise<T | undefined> {
    return this.#reader.get(id, signal);
  }

  /** Never sent twice if it may have landed. After a failure, look for the resource before creating it again. */
  create(body: Body, signal: AbortSignal): Promise<T> {
    const { path, singular, label } = this.#kind;
    return this.#reader.one({ method: "POST", path, body: { [singular]: body }, label: `${label}_create` }, signal);
  }

  /** A list in the body replaces the resource's list, so pass the revision that it was read at. */
  async update(id: string, body: Changes, precondition: Precondition, signal: AbortSignal): Promise<T> {
    const { singular, label } = this.#kind;
    // An empty update disassociates a floating IP.
    if (Object.values(body).every((value) => value === undefined)) {
      throw new UnsafeRequestError(`the update of ${singular} ${id} names no field`);
    }
    const target = this.#target(id, precondition);
    return this.#reader.one({ method: "PUT", ...target, body: { [singular]: body }, label: `${label}_update` }, signal);
  }

  /** Succeeds if it is already gone. Neutron deletes a port even while a server uses it. */
  async delete(
    id: string,
    { query = new URLSearchParams(), ...precondition }: Deletion,
    signal: AbortSignal,
  ): Promise<void> {
    const { label, notFound } = this.#kind;
    try {
      await this.#api.call(
        { method: "DELETE", ...this.#target(id, precondition), query, label: `${label}_delete` },
        signal,
      );
    } catch (error) {
      if (!isNotFound(error, notFound)) throw error;
    }
  }

  /** Neutron takes no revision here, and no tag with a slash one at a time, so read the tags just before. */
  async replaceTags(id: string, tags: readonly string[], signal: AbortSignal): Promise<void> {
    const path = `${this.#reader.pathOf(id)}/tags`;
    await this.#api.call({ method: "PUT", path, body: { tags }, label: `${this.#kind.label}_tag_update` }, signal);
  }

  #target(id: string, { revision }: Precondition) {
    // A bare number would be ignored, and the write would go through.
    const headers = revision === undefined ? {} : { "if-match": `revision_number=${revision}` };
    return { path: this.#reader.pathOf(id), headers };
  }
}

import type { OpenStack } from "../../../../openstack/openstack.ts";
import { Draft, once, updated } from "./draft.ts";

type Filter = Readonly<Record<string, string>>;

interface Source<T> {
  list(filter: Filter, signal: AbortSignal): Promise<readonly T[]>;
  get(id: string, signal: AbortSignal): Promise<T | undefined>;
}

/** A draft of the project's resources of one kind, from one list. */
export class DraftCollection<T extends { readonly id: string }> extends Draft<T> {
  readonly #source: Source<T>;
  readonly #load: (key: string, signal: AbortSignal) => Promise<void>;

  constructor(cloud: Pick<OpenStack, "projectID">, source: Source<T>) {
    super();
    this.#source = source;
    this.#load = once(async (_, signal) => {
      const listed = await source.list({ project_id: await cloud.projectID(signal) }, signal);
      for (const item of listed) this.learn(item.id, item);
    });
  }

  async list(signal: AbortSignal): Promise<T[]> {
    await this.#load("", signal);
    return this.all();
  }

  async find(id: string, signal: AbortSignal): Promise<T | undefined> {
    return this.knows(id) ? this.get(id) : this.#source.get(id, signal);
  }

  put(item: T): T {
    this.write(item.id, item);
    return item;
  }

  async update(id: string, fields: Parameters<typeof updated<T>>[1], signal: AbortSignal): Promise<T> {
    await this.#load("", signal);
    const item = this.get(id);
    if (!item) throw new Error(`${id} is not among the project's resources; try again`);
    return this.put(updated(item, fields));
  }
}

import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import type { ConfigMap, Ref } from "../../kube/objects.ts";
import { configMaps, keyOf } from "../../kube/resources.ts";
import { type Entry, formatShard, parseShard } from "./entry.ts";

const KEY = "ledger.json";

export class UnusableLedgerError extends Error {
  override readonly name = "UnusableLedgerError";

  constructor(ref: Ref, reason: string) {
    const fix = "repair it, or delete it to start afresh without the events that it holds";
    super(`the ConfigMap ${keyOf({ metadata: ref })} is left as it is, because ${reason}; ${fix}`);
  }
}

const byName = (entries: readonly Entry[]): Map<string, Entry> => new Map(entries.map((entry) => [entry.name, entry]));

/** One ConfigMap of a ledger. Every write names the version that was read, so nothing unseen is ever overwritten. */
export class Shard {
  readonly #kube: KubeClient;
  readonly #ref: Ref;
  /** Without its data. Undefined if there is none. */
  #stored: ConfigMap | undefined;
  #recorded = new Map<string, Entry>();
  #entries: Map<string, Entry> | undefined;
  #dirty = false;

  constructor(kube: KubeClient, ref: Ref) {
    this.#kube = kube;
    this.#ref = ref;
  }

  /** With the changes not yet written. Undefined until `load`, and again once somebody else has written. */
  get entries(): ReadonlyMap<string, Entry> | undefined {
    return this.#entries;
  }

  /** As last read or written. */
  get recorded(): ReadonlyMap<string, Entry> {
    return this.#recorded;
  }

  get isSaved(): boolean {
    return this.#entries !== undefined && !this.#dirty;
  }

  set(name: string, entry: Entry | undefined): void {
    if (entry) this.#entries?.set(name, entry);
    else this.#entries?.delete(name);
    this.#dirty = true;
  }

  /** `fill` gives the entries if there is no ConfigMap yet. */
  async load(fill: () => readonly Entry[], signal: AbortSignal): Promise<void> {
    const found = await this.#kube.get(configMaps, this.#ref, signal);
    const parsed = found && parseShard(found.data?.[KEY]);
    if (parsed?.kind === "unusable") throw new UnusableLedgerError(this.#ref, parsed.reason);
    this.#stored = found && { ...found, data: undefined };
    this.#recorded = byName(parsed?.entries ?? []);
    this.#entries = byName(parsed?.entries ?? fill());
    this.#dirty = !found;
  }

  /** Forgets what it has read if somebody else has written since. A deleted ConfigMap is made again by the next write. */
  async recheck(signal: AbortSignal): Promise<void> {
    const found = await this.#kube.get(configMaps, this.#ref, signal);
    if (found && found.metadata.resourceVersion !== this.#stored?.metadata.resourceVersion) this.#entries = undefined;
  }

  /** Writes the changes, if there are any. A conflict drops them: they follow again from what is stored. */
  async save(signal: AbortSignal): Promise<void> {
    if (!this.#entries || !this.#dirty) return;
    const entries = new Map(this.#entries);
    this.#dirty = false;
    try {
      const written = await this.#write({ [KEY]: formatShard(entries.values()) }, signal);
      this.#stored = { ...written, data: undefined };
      this.#recorded = entries;
    } catch (error) {
      this.#dirty = true;
      if (!isConflict(error)) throw error;
      this.#entries = undefined;
    }
  }

  async #write(data: ConfigMap["data"], signal: AbortSignal): Promise<ConfigMap> {
    try {
      if (this.#stored) return await this.#kube.update(configMaps, { ...this.#stored, data }, signal);
    } catch (error) {
      if (!isNotFound(error) && !(isConflict(error) && (await this.#isGone(signal)))) throw error;
    }
    return this.#kube.create(configMaps, { metadata: this.#ref, data }, signal);
  }

  /** An update of a deleted object can fail on its UID, which is a conflict. */
  async #isGone(signal: AbortSignal): Promise<boolean> {
    return (await this.#kube.get(configMaps, this.#ref, signal)) === undefined;
  }
}

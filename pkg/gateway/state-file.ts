import { open, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { fullSchema, readJSON } from "../wire/messages.ts";
import type { Table } from "../wire/table.ts";

const VERSION = 1;
const SAVE_INTERVAL_MS = 1000;

const stateSchema = z.object({
  version: z.literal(VERSION),
  cluster: z.string(),
  term: z.int().min(0),
  table: fullSchema,
});

interface State {
  readonly cluster: string;
  readonly term: number;
  readonly table: Table;
}

/** The last table on disk. A save costs as much as the whole table, so none holds up a request and bursts share one. */
export class StateFile {
  readonly path: string;
  readonly #env: Environment;
  readonly #closing = new AbortController();
  #unsaved: State | undefined;
  #saving: Promise<void> | undefined;

  constructor(directory: string, env: Environment) {
    this.path = join(directory, "table.json");
    this.#env = env;
  }

  /** Undefined when there is no file. Throws when there is one that cannot be used. */
  async load(): Promise<z.infer<typeof stateSchema> | undefined> {
    try {
      return readJSON(stateSchema, await readFile(this.path, "utf8"));
    } catch (error) {
      if (error instanceof Error && "code" in error && error.code === "ENOENT") return undefined;
      throw error;
    }
  }

  save(state: State): void {
    this.#unsaved = state;
    this.#saving ??= this.#drain();
  }

  /** Resolves once the last state is written. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#saving;
  }

  async #drain(): Promise<void> {
    const { signal } = this.#closing;
    let reported = false;
    for (let state = this.#unsaved; state; state = this.#unsaved) {
      this.#unsaved = undefined;
      try {
        await this.#write(state);
      } catch (error) {
        const fields = { path: this.path, error: describeError(error) };
        if (!reported) this.#env.log.error("Cannot save the table; a restart would restore an older one", fields);
        reported = true;
        if (!signal.aborted) this.#unsaved ??= state;
      }
      await pause(this.#env.clock, SAVE_INTERVAL_MS, signal);
    }
    this.#saving = undefined;
  }

  async #write({ cluster, term, table }: State): Promise<void> {
    const services = Array.from(table.services, ([key, frontends]) => ({ key, frontends }));
    const text = JSON.stringify({
      version: VERSION,
      cluster,
      term,
      table: { kind: "full", nodes: table.nodes, services },
    });
    const draft = `${this.path}.new`;
    const file = await open(draft, "w", 0o600);
    try {
      await file.writeFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(draft, this.path);
  }
}

import { join } from "node:path";
import { z } from "zod";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { readIfPresent } from "../runtime/missing.ts";
import { fullSchema, readJSON } from "../wire/messages.ts";
import type { Table } from "../wire/table.ts";
import { replaceFile } from "../runtime/replace-file.ts";

const VERSION = 1;
/** Between saves. A large table is saved less often, so that saving takes about a tenth of the time at most. */
const REST = { atLeastMs: 1000, times: 10, atMostMs: 10_000 };
const PIECE_LENGTH = 32_768;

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
    const text = await readIfPresent(this.path);
    return text === undefined ? undefined : readJSON(stateSchema, text);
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
    const { clock } = this.#env;
    let reported = false;
    for (let state = this.#unsaved; state; state = this.#unsaved) {
      this.#unsaved = undefined;
      const began = clock.monotonic();
      try {
        await replaceFile(this.path, pieces(state));
      } catch (error) {
        const fields = { path: this.path, error: describeError(error) };
        if (!reported) this.#env.log.error("Cannot save the table; a restart would restore an older one", fields);
        reported = true;
        if (!signal.aborted) this.#unsaved ??= state;
      }
      const rest = (clock.monotonic() - began) * REST.times;
      await pause(clock, Math.min(Math.max(rest, REST.atLeastMs), REST.atMostMs), signal);
    }
    this.#saving = undefined;
  }
}

/** The file's text in pieces, between which requests are served. One string would stall them, and double the memory. */
function* pieces({ cluster, term, table }: State): Generator<string> {
  // The table goes on changing meanwhile, but its lists are replaced, never edited.
  const [keys, lists] = [[...table.services.keys()], [...table.services.values()]];
  const empty = { version: VERSION, cluster, term, table: { kind: "full", nodes: table.nodes, services: [] } };
  const ending = "]}}";
  let piece = JSON.stringify(empty).slice(0, -ending.length);
  for (const [index, key] of keys.entries()) {
    piece += `${index > 0 ? "," : ""}${JSON.stringify({ key, frontends: lists[index] })}`;
    if (piece.length < PIECE_LENGTH) continue;
    yield piece;
    piece = "";
  }
  yield piece + ending;
}

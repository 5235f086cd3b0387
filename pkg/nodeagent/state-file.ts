import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { setInterfaceSchema } from "../apis/node-interface-set.ts";
import { ConfigError } from "../config/error.ts";
import { describeError } from "../observability/logger.ts";
import { readIfPresent } from "../runtime/missing.ts";
import { replaceFile } from "../runtime/replace-file.ts";
import type { Duty } from "./duties.ts";
import { type Claim, claimSchema } from "./links/claim.ts";
import { parseFile, versionField } from "./versioned.ts";

const VERSION = 1;

const fileSchema = z.object({
  version: versionField(VERSION),
  bootID: z.string(),
  duties: z.array(z.object({ entry: setInterfaceSchema, setUID: z.string() })),
  claims: z.array(claimSchema),
});

export interface State {
  readonly duties: readonly Duty[];
  readonly claims: readonly Claim[];
}

const EMPTY: State = { duties: [], claims: [] };

/** What the agent serves and what it has changed, on disk. A reboot undoes every change, and so voids the file. */
export class StateFile {
  readonly #path: string;
  readonly #bootID: string;
  #state: State;

  private constructor(path: string, bootID: string, state: State) {
    this.#path = path;
    this.#bootID = bootID;
    this.#state = state;
  }

  /** Throws ConfigError rather than start without a record that exists. */
  static async open(directory: string, bootID: string): Promise<StateFile> {
    const path = join(directory, "links.json");
    const text = await mkdir(directory, { recursive: true, mode: 0o700 })
      .then(() => readIfPresent(path))
      .catch((error: unknown) => {
        throw new ConfigError([`--state-dir: ${directory} must be a writable directory (${describeError(error)})`]);
      });
    if (text === undefined) return new StateFile(path, bootID, EMPTY);
    try {
      const { duties, claims, ...file } = parseFile(fileSchema, text);
      return new StateFile(path, bootID, file.bootID === bootID ? { duties, claims } : EMPTY);
    } catch (error) {
      const fix = "restore it, or delete it and the links' present settings will count as the host's own";
      throw new ConfigError([`${path}: cannot be used (${describeError(error)}); ${fix}`]);
    }
  }

  get state(): State {
    return this.#state;
  }

  /** Resolves once the change is on disk. Writes nothing if there is none. */
  async save(change: Partial<State>): Promise<void> {
    const state = { ...this.#state, ...change };
    if (JSON.stringify(state) === JSON.stringify(this.#state)) return;
    await replaceFile(this.#path, `${JSON.stringify({ version: VERSION, bootID: this.#bootID, ...state }, null, 2)}\n`);
    this.#state = state;
  }
}

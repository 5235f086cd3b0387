import { ConfigError } from "./error.ts";

/** Collects what is wrong with a set of files, so that one run reports all of it. */
export class Findings {
  readonly #problems = new Set<string>();
  readonly #warnings = new Set<string>();

  /** Stops the program. `place` is a file, with a line or key where one is known. */
  problem(place: string, message: string): undefined {
    this.#problems.add(`${place}: ${message}`);
  }

  warn(place: string, message: string): undefined {
    this.#warnings.add(`${place}: ${message}`);
  }

  /** The result, or undefined with the ConfigError's problems noted, each as `reword` puts it. */
  async attempt<T>(work: Promise<T>, reword = (problem: string) => problem): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      for (const problem of error.problems) this.#problems.add(reword(problem));
      return undefined;
    }
  }

  /** Follows a setting that names a file. People paste keys where paths belong, so only a clear path is repeated. */
  follow<T>(place: string, path: string, read: (path: string) => Promise<T>): Promise<T | undefined> {
    const name = /^(\.{0,2}\/[\w./-]+|[\w./-]+\.[a-z]{2,4})$/.test(path) ? path : "the file it names";
    return this.attempt(read(path), (problem) => `${place}: ${problem.replaceAll(path, () => name)}`);
  }

  /** Throws ConfigError if there was a problem. Warnings go with it, since a misspelt key often explains a missing one. */
  conclude<T>(config: T | undefined): { config: T; warnings: string[] } {
    const warnings = [...this.#warnings];
    if (config !== undefined && this.#problems.size === 0) return { config, warnings };
    throw new ConfigError([...this.#problems, ...warnings.map((warning) => `${warning} (only a warning)`)]);
  }
}

import { readFileSync, writeFileSync } from "node:fs";
import type { Summary } from "./summary.ts";

export interface Result {
  readonly machine: string;
  /** The load average when the benchmark began. */
  readonly load: number;
  readonly figures: readonly Summary[];
}

const FILE = new URL("results.json", import.meta.url);

/** The latest recorded run of each benchmark, by its name. */
export const readResults = (): Readonly<Record<string, Result>> => JSON.parse(readFileSync(FILE, "utf8"));

/** `names` are all benchmarks, in the order in which the manual shows them. */
export function record(name: string, result: Result, names: readonly string[]) {
  const results = { ...readResults(), [name]: result };
  const ordered = Object.fromEntries(names.map((one) => [one, results[one]]));
  writeFileSync(FILE, `${JSON.stringify(ordered, undefined, 2)}\n`);
}

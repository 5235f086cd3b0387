import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ConfigError } from "../../pkg/config/error.ts";
import { repository } from "./paths.ts";
import { tempDir } from "./process.ts";

const SAMPLES = repository("pkg/config/testdata");

export const sample = (name: string) => readFileSync(join(SAMPLES, name), "utf8");

/** Runs `work` in a new working directory that holds the samples and `files`. */
export async function among<T>(files: Record<string, string | Buffer>, work: () => Promise<T>) {
  const [before, folder] = [process.cwd(), tempDir()];
  cpSync(SAMPLES, folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  process.chdir(folder);
  try {
    return await work();
  } finally {
    process.chdir(before);
  }
}

/** The problems of a load that must be refused. */
export async function problemsOf(loading: Promise<unknown>) {
  try {
    await loading;
  } catch (error) {
    if (error instanceof ConfigError) return error.problems;
    throw error;
  }
  throw new Error("the configuration was accepted");
}

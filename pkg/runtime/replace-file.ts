import { open, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { LIMITS, readFileWithin } from "../bounded/read.ts";

/** Undefined when there is no file. Throws when there is one that cannot be read. */
export async function readIfPresent(path: string): Promise<string | undefined> {
  try {
    return (await readFileWithin(path, LIMITS.stateFile)).toString();
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "ENOENT") return undefined;
    throw error;
  }
}

/** Leaves the old text or the new one, even after a crash. The draft is hidden, so that no `include "*"` finds it. */
export async function replaceFile(path: string, text: string | Iterable<string>): Promise<void> {
  const draft = join(dirname(path), `.${basename(path)}.new`);
  const file = await open(draft, "w", 0o600);
  try {
    await writeFile(file, text);
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(draft, path);
}

import { open, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";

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

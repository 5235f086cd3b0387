import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../../test/support/paths.ts";

const NOT_OURS = /^(\.git|\.cache|node_modules|dist)$/;

/** Paths from the repository's root. */
export function filesUnder(folder: string, names: RegExp): string[] {
  return readdirSync(repository(folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return NOT_OURS.test(entry.name) ? [] : filesUnder(path, names);
    return names.test(entry.name) ? [path] : [];
  });
}

/** The text of every Markdown file, by its path. */
export const manual = () =>
  new Map(filesUnder(".", /\.md$/).map((path) => [path, readFileSync(repository(path), "utf8")]));

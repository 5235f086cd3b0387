import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { chartFiles, plainFiles } from "./files.ts";

for (const files of [chartFiles, plainFiles]) {
  for (const { file, text } of await files()) {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  }
}

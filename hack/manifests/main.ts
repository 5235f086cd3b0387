import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { stages } from "./files.ts";

for (const files of stages) {
  for (const { file, text } of await files()) {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  }
}

import { readFile } from "node:fs/promises";
import { expect, it } from "vitest";
import { pages } from "./pages.ts";

it("has reference pages and CRDs that match the code", async () => {
  for (const { file, text } of pages())
    expect(await readFile(file, "utf8"), `${file.pathname} is stale: run npm run generate`).toBe(text);
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir, tempFile } from "../../test/support/process.ts";
import { setEntry } from "../../test/support/set-entry.ts";
import { StateFile } from "./state-file.ts";

const state = {
  duties: [{ entry: setEntry(1), setUID: "one" }],
  claims: [{ index: 3, mac: setEntry(1).mac, settings: { mtu: { found: 1500, set: [1400] } }, addresses: [] }],
};

function directoryWith(text: string) {
  const directory = tempDir();
  writeFileSync(join(directory, "links.json"), text);
  return directory;
}

test("reads format 1, also as an editor has saved it", async () => {
  const text = `\uFEFF${JSON.stringify({ version: 1, bootID: "boot", ...state })}\r\n`;
  expect((await StateFile.open(directoryWith(text), "boot")).state).toEqual(state);
});

test("holds for one boot", async () => {
  const directory = tempDir();
  await (await StateFile.open(directory, "boot")).save(state);
  expect((await StateFile.open(directory, "boot")).state).toEqual(state);
  expect((await StateFile.open(directory, "next")).state).toEqual({ duties: [], claims: [] });
});

test.each([
  ['{"version": 2}', "a later berth-node may have written this file"],
  ['{"version": 1, "boo', "restore it, or delete it"],
])("refuses %s, and leaves it as it is", async (text, advice) => {
  const directory = directoryWith(text);
  await expect(StateFile.open(directory, "boot")).rejects.toThrow(advice);
  expect(readFileSync(join(directory, "links.json"), "utf8")).toBe(text);
});

test("names the flag when the directory cannot be made", async () => {
  await expect(StateFile.open(tempFile("file", ""), "boot")).rejects.toThrow("--state-dir");
});

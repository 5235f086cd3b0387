import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { frontend } from "../../test/support/agent-fixtures.ts";
import { testEnvironment } from "../../test/support/environment.ts";
import { tempDir } from "../../test/support/process.ts";
import { StateFile } from "./state-file.ts";

function stateOf(count: number) {
  const entries = Array.from({ length: count }, (_, n) => ({ key: `a/s${n}`, frontends: [frontend(n + 1)] }));
  const services = new Map(entries.map(({ key, frontends }) => [key, frontends]));
  return { entries, state: { cluster: "one", term: 3, table: { nodes: ["10.2.0.1"], services } } };
}

test.each([0, 1, 2000])("a table of %i Services reads back as it was saved", async (count) => {
  const file = new StateFile(tempDir(), testEnvironment());
  const { entries, state } = stateOf(count);
  file.save(state);
  await file.close();
  const table = { kind: "full", nodes: ["10.2.0.1"], services: entries };
  expect(await file.load()).toEqual({ version: 1, cluster: "one", term: 3, table });
});

test("a save that fails is reported, and made again with no further change", async () => {
  const [folder, env] = [join(tempDir(), "missing"), testEnvironment()];
  const file = new StateFile(folder, env);
  file.save(stateOf(1).state);
  await expect.poll(() => env.lines.join()).toContain("Cannot save the table");
  mkdirSync(folder);
  await expect.poll(() => file.load()).toMatchObject({ cluster: "one" });
  await file.close();
});

test("saves that keep failing do not keep the gateway from stopping", async () => {
  const env = testEnvironment();
  const file = new StateFile(join(tempDir(), "missing"), env);
  file.save(stateOf(1).state);
  await file.close();
  await expect.poll(() => env.lines).toEqual([expect.stringContaining("Cannot save the table")]);
});

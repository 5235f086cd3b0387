import { readdirSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { repository } from "../support/paths.ts";
import type { Scenario } from "./scenario.ts";

const FOLDER = repository("test/faults/scenarios");

/** Every scenario that a file in scenarios/ exports. */
export async function allScenarios(): Promise<Scenario[]> {
  const files = readdirSync(FOLDER).filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"));
  const modules = await Promise.all(files.sort().map((file) => import(pathToFileURL(`${FOLDER}/${file}`).href)));
  return modules.flatMap(({ scenarios = [] }) => scenarios);
}

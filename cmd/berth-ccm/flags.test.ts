import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { repository } from "../../test/support/paths.ts";
import { program } from "./flags.ts";

it("has exactly the flags that the manual lists", () => {
  const firstCells = readFileSync(repository("docs/operations.md"), "utf8").match(/^\| `--[^|]+/gm);
  const listed = firstCells.join().match(/(?<=`--)[\w-]+/g);
  const shown = Object.keys(program.flags).filter((name) => !program.flags[name].hidden);
  expect(listed.sort()).toEqual(shown.sort());
});

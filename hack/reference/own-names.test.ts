import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { repository } from "../../test/support/paths.ts";
import { filesUnder } from "../manual/files.ts";
import { annotationsPage } from "./annotations.ts";

const namesIn = (text: string, quote: string) =>
  new Set(text.match(new RegExp(`(?<=${quote})berth-ccm\\.dev/(?!v\\d)[\\w-]+(?=${quote})`, "g")));

it("lists exactly the names under berth-ccm.dev that the source has", () => {
  const sources = filesUnder("pkg", /(?<!\.test)\.ts$/).map((file) => readFileSync(repository(file), "utf8"));
  const used = namesIn(sources.join("\n"), '"');
  expect(used).toContain("berth-ccm.dev/backend");
  expect(namesIn(annotationsPage(), "`")).toEqual(used);
});

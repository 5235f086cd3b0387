import { existsSync } from "node:fs";
import { expect, it } from "vitest";
import { repository } from "../../test/support/paths.ts";
import { manual } from "./files.ts";
import { linkProblems } from "./links.ts";

const problemsOf = (pages: Record<string, string>) =>
  linkProblems(new Map(Object.entries(pages)), (path) => path === "LICENSE");

it("finds that every link of the manual resolves, and that the README leads to every page", () => {
  const pages = manual();
  expect([...pages.keys()]).toEqual(expect.arrayContaining(["README.md", "docs/reference/flags.md"]));
  expect(linkProblems(pages, (path) => existsSync(repository(path)))).toEqual([]);
});

it("follows links as GitHub does, and none in code", () => {
  const pages = {
    "README.md": "[`a`](docs/a.md#the-agents-file) [b](https://example.test/b) `[c](c.md)`\n```sh\n[d](d.md)\n```",
    "docs/a.md": "## The `agent`'s [file](b.md)\n## Twice\n## Twice\n[again](#twice-1) [licence](../LICENSE)",
    "docs/b.md": "",
  };
  expect(problemsOf(pages)).toEqual([]);
});

it("reports a missing file, a missing heading, and pages that only link to each other", () => {
  const pages = {
    "README.md": "![a](gone.svg) [b](#comment)\n```sh\n# comment\n```\n[c]: ../LICENSE",
    "a.md": "[b](b.md)",
    "b.md": "[a](a.md)",
  };
  expect(problemsOf(pages)).toEqual([
    "README.md: gone.svg names no file",
    "README.md: #comment names no heading",
    "README.md: ../LICENSE names no file",
    "a.md: cannot be reached from the README",
    "b.md: cannot be reached from the README",
  ]);
});

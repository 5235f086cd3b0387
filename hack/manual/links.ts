import { dirname, join } from "node:path";
import { anchorsIn, linksIn } from "./markdown.ts";

/** The relative links that lead nowhere, and the pages that no chain of links from the README leads to. */
export function linkProblems(pages: ReadonlyMap<string, string>, exists: (path: string) => boolean): string[] {
  const links = [...pages].flatMap(([from, text]) =>
    linksIn(text)
      .filter((written) => !/^[a-z]+:/.test(written))
      .map((written) => {
        const [path, anchor] = written.split("#");
        return { from, written, anchor, to: path === "" ? from : join(dirname(from), path) };
      }),
  );
  const broken = links.flatMap(({ from, written, to, anchor }) => {
    if (to.startsWith("..") || !(pages.has(to) || exists(to))) return `${from}: ${written} names no file`;
    return anchor === undefined || anchorsIn(pages.get(to) ?? "").includes(anchor)
      ? []
      : `${from}: ${written} names no heading`;
  });
  const reached = new Set(["README.md"]);
  for (const page of reached) for (const { from, to } of links) if (from === page) reached.add(to);
  const stranded = [...pages.keys()].filter((page) => !reached.has(page));
  return [...broken, ...stranded.map((page) => `${page}: cannot be reached from the README`)];
}

import type { ErrorCode } from "yaml";
import type { Findings } from "../findings.ts";
import { readText } from "../text.ts";
import { Document, type Path, withPlainSpaces } from "./document.ts";

const quote = "put a value that starts with a symbol, or holds a colon and a space, in single quotes";
const indent = "line up the keys of one level, and put a space after each colon";

/** The library's own messages quote the file, which may hold secrets. */
const explanations: Partial<Record<ErrorCode, string>> = {
  MULTIPLE_DOCS: "a second document starts here; keep one",
  BAD_INDENT: `bad indentation or an open bracket; ${indent}`,
  BAD_DQ_ESCAPE: "unknown escape in double quotes; use single quotes, or write \\\\ for a backslash",
  MISSING_CHAR: `a closing quote or bracket, a colon or a comma is missing; add it, and ${indent}`,
  TAG_RESOLVE_FAILED: `a value starts with !; ${quote}`,
};

/** Every scalar is read as text, so that 00123456 keeps its zeros. Undefined when the file is not YAML. */
export async function readYAML(file: string, findings: Findings): Promise<Document | undefined> {
  const text = await findings.attempt(readText(file));
  if (text === undefined) return undefined;
  // Loaded on demand: a cloud.conf alone needs none of it.
  const { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } = await import("yaml");
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, prettyErrors: false, logLevel: "error", lineCounter } as const;
  const spaced = withPlainSpaces(text);
  const parsed = parseDocument(spaced, { ...options, customTags: ["null"], uniqueKeys: false });

  const mistakes = new Map<number, string>();
  const note = (offset: number, message: string) => {
    const { line } = lineCounter.linePos(offset);
    if (!mistakes.has(line)) mistakes.set(line, message);
  };
  const unknownTags = parsed.warnings.filter(
    ({ code, pos }) => code === "TAG_RESOLVE_FAILED" && !spaced.startsWith("!!", pos[0]),
  );
  for (const { code, pos } of [...parsed.errors, ...unknownTags])
    note(pos[0], explanations[code] ?? `not valid YAML; ${indent}, and ${quote}`);
  // The library's own checks of keys and aliases compare every pair.
  const anchors = new Set<string | undefined>();
  visit(parsed, {
    Alias(_, alias) {
      if (!anchors.has(alias.source)) note(alias.range?.[0] ?? 0, `a value starts with *; ${quote}`);
    },
    Value(_, node) {
      anchors.add(node.anchor);
      if (!isMap(node)) return;
      const keys = new Set<unknown>();
      for (const key of node.items.map((pair) => pair.key).filter(isScalar)) {
        if (keys.has(key.value)) note(key.range?.[0] ?? 0, "this key is given twice; keep one");
        keys.add(key.value);
      }
    },
  });
  // The library blames a tab on the lines around it, so those complaints would mislead.
  const tabs = parsed.errors.length === 0 ? [] : [...spaced.matchAll(/^ *\t[ \t]*[^\s#]/gm)];
  if (tabs.length > 0) mistakes.clear();
  for (const { index } of tabs) note(index, "a tab is used to indent; use spaces");
  for (const [line, message] of mistakes) findings.problem(`${file}:${line}`, message);
  if (mistakes.size > 0) return undefined;

  function lineOf(path: Path): number | undefined {
    let node: unknown = parsed.contents;
    let offset: number | undefined;
    for (const step of path) {
      const name = String(step).toLowerCase();
      const pair = isMap(node)
        ? node.items.find(({ key }) => isScalar(key) && key.source?.toLowerCase() === name)
        : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0];
    }
    return offset === undefined ? undefined : lineCounter.linePos(offset).line;
  }

  try {
    return new Document(file, parsed.toJS(), lineOf);
  } catch {
    return findings.problem(file, "its aliases or << keys cannot be expanded; write the values out");
  }
}

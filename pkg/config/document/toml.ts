import type { Findings } from "../findings.ts";
import { readText } from "../text.ts";
import { Document, withPlainSpaces } from "./document.ts";

/** By its name, a file is one of ch-k8s-lbaas's. */
export function isTOML(file: string): boolean {
  return /\.toml$/i.test(file);
}

/** Undefined when the file is not TOML. The parser stops at the first such mistake. */
export async function readTOML(file: string, findings: Findings): Promise<Document | undefined> {
  const text = await findings.attempt(readText(file));
  if (text === undefined) return undefined;
  const { parse, TomlError } = await import("smol-toml");
  try {
    return new Document(file, parse(withPlainSpaces(text), { integersAsBigInt: "asNeeded" }));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The first line is a fixed phrase. The rest quotes the file, which holds secrets.
    const cause = error.message.split("\n", 1).join("").replace("Invalid TOML document: ", "");
    return findings.problem(
      `${file}:${error.line}`,
      `not valid TOML (${cause}); write each key once, as key = value, with text in double quotes`,
    );
  }
}

import type { Document, Path } from "../document/document.ts";
import type { Findings } from "../findings.ts";
import { readKeys } from "../secret.ts";

/** The file is read again on each use. Reading it now turns a bad one into a refusal to start. */
export async function checkSecretFile(document: Document, key: Path, findings: Findings): Promise<void> {
  const file = document.text(key)?.trim();
  if (file) await findings.follow(document.place(key), file, (path) => readKeys({ kind: "file", path }));
}

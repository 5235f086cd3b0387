import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { basename } from "node:path";
import { describeError } from "../../observability/logger.ts";
import type { Clock } from "../../runtime/clock.ts";
import { runCommand } from "../../runtime/command.ts";

export const ENTRY = "berth-ipam.cjs";

export interface ReleaseFile {
  /** Its path within the release. */
  readonly name: string;
  readonly source: string;
  readonly digest: string;
}

/** All that berth-ipam needs of a host but its kernel: the script, this Node.js, its loader and its libraries. */
export interface Release {
  /** Follows from the contents. */
  readonly id: string;
  readonly loader: string;
  readonly files: readonly ReleaseFile[];
}

/** `bundle` is the plugin as one script. */
export async function describeRelease(bundle: string, clock: Clock): Promise<Release> {
  const listing = await runCommand(["ldd", process.execPath], clock, { capture: true }).catch((cause: unknown) => {
    throw new Error(`the image needs ldd and a dynamically linked Node.js (${describeError(cause)})`);
  });
  const { loader, libraries } = readLibraries(listing);
  const sources = [
    { name: "node", source: process.execPath },
    ...libraries.map(({ name, source }) => ({ name: `lib/${name}`, source })),
    { name: ENTRY, source: bundle },
  ];
  const files: ReleaseFile[] = [];
  for (const file of sources) files.push({ ...file, digest: await digestOf(file.source) });
  const contents = files.map(({ name, digest }) => `${digest} ${name}\n`).join("");
  return { id: createHash("sha256").update(contents).digest("hex").slice(0, 16), loader: `lib/${loader}`, files };
}

/** Reads what the ldd of glibc or of musl prints. A library keeps the name that it is asked for by. */
export function readLibraries(listing: string) {
  const libraries = listing.split("\n").flatMap((line) => {
    const [, asked, source] = /^\s*(?:(\S+) => )?(\/.*) \(0x[\da-f]+\)$/.exec(line) ?? [];
    return source ? [{ name: basename(asked ?? source), source }] : [];
  });
  const loader = libraries.find(({ name }) => /^ld(64)?[-.][\w.-]+$/.test(name))?.name;
  if (!loader) throw new Error("ldd names no loader for Node.js; the image needs a dynamically linked one");
  return { loader, libraries };
}

/** Reuses one buffer, since a stream's garbage would raise the agent's memory by much of the file's size. */
export async function digestOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(256 * 1024);
  const file = await open(path);
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) return hash.digest("hex");
      hash.update(buffer.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}

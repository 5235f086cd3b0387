import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";
import { copy, EXECUTABLE } from "./files.ts";

export const { bin, version }: { bin: Record<string, string>; version: string } = JSON.parse(
  readFileSync("package.json", "utf8"),
);

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const NEVER_RUN = /\.([cm]?ts|map|md)$/i;
const LEGAL = /^(licen[cs]e|notice|copying)/i;

/**
 * Copies these `bin` entries with the modules of dist/ and the npm packages that they can import. Nothing is bundled,
 * so what ships is what the tests ran, and each package keeps its version and its licence.
 */
export async function copyPrograms(names: readonly string[], folder: string) {
  const entries = [...new Set(names.map((name) => bin[name]))];
  const reached = await importsOf(entries);
  const packages = new Set(reached.flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []));
  const own = reached.filter((file) => file.startsWith("dist/"));
  for (const file of ["package.json", "LICENSE", ...own, ...[...packages].flatMap(filesOf)]) {
    copy(file, join(folder, file), entries.includes(file) ? EXECUTABLE : undefined);
  }
}

async function importsOf(entryPoints: string[]) {
  const { metafile } = await build({
    entryPoints,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    // Resolve as Node.js does, and not as a bundler would like to.
    mainFields: ["main"],
    conditions: [],
    preserveSymlinks: true,
    metafile: true,
    write: false,
    outdir: "unwritten",
    logLevel: "silent",
  });
  return Object.keys(metafile.inputs);
}

/** Without the packages nested in it, which count by themselves. */
function filesOf(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && (LEGAL.test(entry.name) || !NEVER_RUN.test(entry.name)))
    .map(({ parentPath, name }) => join(parentPath, name))
    .filter((file) => !relative(folder, file).includes("node_modules/"));
}

import { createRequire } from "node:module";

/** The package refers to itself by name, which finds the same file from the sources and from dist/. */
export const { version } = createRequire(import.meta.url)("berth-ccm/package.json") as { readonly version: string };

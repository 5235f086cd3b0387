import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { readLibraries } from "../../pkg/nodeagent/cni/release.ts";

/** The shared libraries that a program loads, its loader among them. */
export const librariesOf = (program: string) => readLibraries(execFileSync("ldd", [program], { encoding: "utf8" }));

/** The licence of the running Node.js, which covers all that is built into it. */
export function nodeLicence() {
  const places = ["LICENSE", "share/doc/nodejs/LICENSE"].map((path) => join(process.execPath, "../..", path));
  const found = places.find((path) => existsSync(path));
  if (!found) throw new Error(`Node.js's licence is not at ${places.join(" or ")}; use an official build of Node.js`);
  return found;
}

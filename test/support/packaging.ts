import { chmodSync } from "node:fs";
import { repository } from "./paths.ts";
import { startCommand, tempDir } from "./process.ts";

/** Runs a command to its end and gives its standard output. Throws with all that it said unless it exits with 0. */
export async function outputOf([command, ...args]: readonly string[], options?: Parameters<typeof startCommand>[2]) {
  const program = startCommand(command, args, options);
  if ((await program.exited).code !== 0) throw new Error(`${command} failed:\n${program.output}`);
  return program.stdout;
}

/** A temporary folder that other users may enter. */
export function publicDir() {
  const folder = tempDir();
  chmodSync(folder, 0o755);
  return folder;
}

/** Runs hack/package.sh on the build that the tests share, and gives the path of what it made. */
export async function packaged(what: "image" | "gateway") {
  return (await outputOf([repository("hack/package.sh"), what, publicDir()], { env: { BERTH_BUILT: "1" } })).trim();
}

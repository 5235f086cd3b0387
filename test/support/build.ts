import { execFileSync } from "node:child_process";
import { repository } from "./paths.ts";

/** Vitest's global set-up. Tests run the built programs; types have a check of their own. */
export default function build() {
  // hack/test.sh builds once, since a second build would rewrite the programs under a tier that is still running.
  if (process.env.BERTH_BUILT) return;
  execFileSync(repository("node_modules/.bin/tsc"), ["--noCheck", "--declaration", "false"], {
    cwd: repository(),
    stdio: "inherit",
  });
  execFileSync("npm", ["run", "--silent", "build:plugin"], { cwd: repository(), stdio: "inherit" });
}

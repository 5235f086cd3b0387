import { execFileSync } from "node:child_process";
import { repository } from "./paths.ts";

/** Vitest's global set-up. Tests run the built programs; types have a check of their own. */
export default function build() {
  execFileSync(repository("node_modules/.bin/tsc"), ["--noCheck", "--declaration", "false"], {
    cwd: repository(),
    stdio: "inherit",
  });
}

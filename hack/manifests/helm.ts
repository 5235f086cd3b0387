import { execFile, execFileSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

export const ROOT = join(import.meta.dirname, "../..");
export const CHART = join(ROOT, "manifests/chart");

let binary: string | undefined;

/** Runs the pinned helm with these values, and gives its output. It rejects with helm's error output. */
export async function helm(args: readonly string[], values?: object): Promise<string> {
  binary ??= execFileSync(join(ROOT, "hack/lab/binaries.sh"), ["--helm"], { encoding: "utf8" }).trim();
  const running = promisify(execFile)(binary, [...args, ...(values ? ["--values=-"] : [])]);
  running.child.stdin?.end(values && JSON.stringify(values));
  return (await running).stdout;
}

/** What the chart gives without a cluster. `only` names templates. */
export const template = (values: object, only: readonly string[] = [], namespace = "kube-system") =>
  helm(
    ["template", "berth", CHART, `--namespace=${namespace}`, ...only.map((name) => `--show-only=templates/${name}`)],
    values,
  );

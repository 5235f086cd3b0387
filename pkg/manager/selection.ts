import { ConfigError } from "../config/error.ts";

export interface Named {
  readonly name: string;
  readonly alias: string;
  readonly accompanies?: string;
  readonly implied?: true;
}

/**
 * Reads `--controllers` as Kubernetes does: the first entry that names a controller decides, and one that no entry
 * names runs only under `*`. `besideAnother` is for a ch-k8s-lbaas file, where another manager looks after the Nodes.
 * Throws ConfigError.
 */
export function selectControllers<T extends Named>(
  all: readonly T[],
  given: readonly string[],
  besideAnother: boolean,
): T[] {
  const entries = (given.length > 0 ? given : ["*"]).map((entry) => {
    const name = entry.replace(/^-/, "");
    return { entry, on: name === entry, controller: all.find((one) => one.name === name || one.alias === name) };
  });
  const available = besideAnother ? all.filter(({ alias, accompanies }) => (accompanies ?? alias) === "service") : all;
  const problems = entries.flatMap(({ entry, on, controller }) => {
    if (entry === "*") return [];
    if (controller === undefined)
      return `--controllers: ${JSON.stringify(entry)} is no controller; use ${all.map(({ alias }) => alias).join(", ")} or *`;
    if (on && !available.includes(controller))
      return `--controllers: ${entry} does not run with a ch-k8s-lbaas file; leave it out, or use --cloud-config and berth's own YAML file`;
    return [];
  });
  if (problems.length > 0) throw new ConfigError(problems);

  const others = entries.some(({ entry }) => entry === "*");
  const runs = (one: T): boolean => {
    const named = entries.find(({ controller }) => controller === one)?.on;
    const accompanied = available.find(({ alias }) => alias === one.accompanies);
    return accompanied ? named !== false && runs(accompanied) : (named ?? one.implied ?? others);
  };
  return available.filter(runs);
}

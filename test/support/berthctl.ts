import { stringify } from "yaml";
import type { Cluster } from "./cluster.ts";
import { type ProgramOptions, startProgram, tempFile } from "./process.ts";

interface Options extends ProgramOptions {
  readonly cluster: Cluster;
  readonly cloud?: { cloudConf(): string };
  /** The content of berth.yaml. */
  readonly config?: object;
}

/** Runs the built berthctl to its end, as the cluster's administrator. `args` override the flags made here. */
export async function berthctl([command, ...args]: readonly string[], { cluster, cloud, config, ...options }: Options) {
  const flags = [
    `--kubeconfig=${cluster.kubeconfig}`,
    ...(cloud ? [`--cloud-config=${tempFile("cloud.conf", cloud.cloudConf())}`] : []),
    ...(config ? [`--config=${tempFile("berth.yaml", stringify(config))}`] : []),
  ];
  const program = startProgram("berthctl", [command, ...flags, ...args], options);
  const { code } = await program.exited;
  return { code, stdout: program.stdout, stderr: program.stderr, json: () => JSON.parse(program.stdout) };
}

import { setImmediate as nextTurn } from "node:timers/promises";
import type { ProviderDefinition } from "../../pkg/cloudprovider/provider.ts";
import { readCommandLine } from "../../pkg/config/flags/command-line.ts";
import { program } from "./flags.ts";

export interface RunOptions {
  /** Offered to `--cloud-provider`, beside `openstack`. */
  readonly providers?: readonly ProviderDefinition[];
  /** By default, the arguments of the process. */
  readonly argv?: readonly string[];
}

/** Makes this process berth-ccm. It ends the process too: a leader that has lost its Lease must not linger. */
export async function run({ providers = [], argv = process.argv.slice(2) }: RunOptions = {}): Promise<never> {
  const commandLine = readCommandLine(program, argv);
  if (commandLine.kind === "answer") {
    process.stdout.write(commandLine.text);
  } else {
    // Loading the rest takes far longer than answering --help does.
    const { start } = await import("./start.ts");
    process.exitCode = await start(commandLine, providers);
  }
  await nextTurn(); // The last log lines are still in their stream.
  process.exit();
}

import { setFlagsFromString } from "node:v8";
import { type FlagTable, type FlagValues, type Program, readCommandLine } from "../pkg/config/flags/command-line.ts";

type Start<Table extends FlagTable> = (flags: FlagValues<Table>, problems: readonly string[]) => Promise<number>;

/** Makes this process berth-gateway or berth-node. `--help` is answered without `load`, which takes far longer. */
export async function runAgent<Table extends FlagTable>(
  program: Program<Table>,
  load: () => Promise<{ readonly start: Start<Table> }>,
): Promise<void> {
  const commandLine = readCommandLine(program, process.argv.slice(2));
  if (commandLine.kind === "answer") {
    process.stdout.write(commandLine.text);
  } else {
    favourMemory();
    const { start } = await load();
    process.exitCode = await start(commandLine.flags, commandLine.problems);
  }
}

/**
 * Trades speed for memory, in a program whose time goes to the commands that it runs: V8's defaults take half as much
 * again under steady changes. Call it before the program's modules are loaded.
 */
function favourMemory(): void {
  const lean = ["semi-space-growth-factor=1", "optimize-for-size", "no-turbofan", "no-maglev", "no-sparkplug"];
  for (const flag of lean) setFlagsFromString(`--${flag}`);
}

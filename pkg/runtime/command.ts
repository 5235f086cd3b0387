import { spawn } from "node:child_process";
import { once } from "node:events";
import { LIMITS, readAll, TooLargeError } from "../bounded/read.ts";
import type { Clock } from "./clock.ts";
import { withDeadline } from "./signals.ts";

const DEADLINE_MS = 45_000;
const COMPLAINT_LENGTH = 64 * 1024;

interface Options {
  readonly input?: string;
  /** Resolve to the standard output, which is otherwise thrown away. */
  readonly capture?: boolean;
}

export class CommandError extends Error {
  override readonly name = "CommandError";
  readonly exitCode: number | null;

  constructor(message: string, exitCode: number | null) {
    super(message);
    this.exitCode = exitCode;
  }
}

/**
 * Runs a program without a shell, and throws CommandError with its first complaint unless it exits with 0. Only the
 * deadline ends a run: shutting down waits for it, so that what is saved is what is in force.
 */
export function runCommand(
  [program, ...args]: readonly [string, ...string[]],
  clock: Clock,
  options: Options = {},
): Promise<string> {
  return withDeadline({ clock, ms: DEADLINE_MS, what: program }, new AbortController().signal, async (signal) => {
    const child = spawn(program, args, { signal, killSignal: "SIGKILL" });
    // A program that leaves early breaks the pipe, and its own words say more than that.
    child.stdin.on("error", () => {}).end(options.input);
    const complaint = startOf(child.stderr.setEncoding("utf8")).catch(() => "");
    const output = options.capture
      ? readAll(child.stdout, LIMITS.commandOutput, `the output of ${program}`)
      : void child.stdout.resume();
    let overflow: TooLargeError | undefined;
    output?.catch((error: unknown) => {
      if (!(error instanceof TooLargeError)) return;
      overflow = error;
      child.kill("SIGKILL");
    });
    try {
      // Not "close": a daemon that the program has started may hold the pipes for ever.
      await once(child, "exit");
      if (child.exitCode === 0) return (await output)?.toString() ?? "";
      if (overflow) throw overflow;
      const firstLine = (await complaint).trim().split("\n", 1).join().slice(0, 300);
      throw new CommandError(`${program} failed (${child.exitCode ?? child.signalCode}): ${firstLine}`, child.exitCode);
    } finally {
      child.stdout.destroy();
      child.stderr.destroy();
    }
  });
}

/** Reads on to the end, so that the program never waits on a full pipe. */
async function startOf(stream: AsyncIterable<string>): Promise<string> {
  let start = "";
  for await (const chunk of stream) if (start.length < COMPLAINT_LENGTH) start += chunk;
  return start;
}

import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer, type ListenOptions, type Server } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { defer, ifWeDie } from "./cleanup.ts";
import { repository } from "./paths.ts";

const STOP_GRACE_MS = 20_000;

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

export interface Program {
  readonly name: string;
  readonly pid: number;
  /** Standard output and error so far, interleaved. */
  readonly output: string;
  readonly stdout: string;
  readonly stderr: string;
  readonly running: boolean;
  readonly outlivesTest: boolean;
  readonly exited: Promise<Exit>;
  /** Sends `signal` (SIGTERM), then SIGKILL if the program lingers. */
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

export interface ProgramOptions {
  /** Added to the environment; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly netns?: string;
  /** For `startProgram`: what to run in place of the checkout's build. */
  readonly command?: readonly string[];
  /** A program started in a test is stopped when that test ends, unless this is set. */
  readonly outlivesTest?: boolean;
}

/** Everything started so far, so that a failure can show the logs. */
export const programs: Program[] = [];

export const logTail = ({ name, output }: Program, lines: number) =>
  `--- the end of ${name}'s log ---\n${output.split("\n").slice(-lines).join("\n")}`;

/** Starts one of package.json's `bin` entries from dist/. */
export function startProgram(name: string, args: string[] = [], options: ProgramOptions = {}) {
  const entry = JSON.parse(readFileSync(repository("package.json"), "utf8")).bin?.[name];
  if (!entry) throw new Error(`package.json has no bin entry "${name}"`);
  // A program under test must never find the developer's own cluster or cloud.
  const inherited = Object.keys(process.env).filter((key) => /^(OS_|KUBECONFIG$|KUBERNETES_)/.test(key));
  const env = { ...Object.fromEntries(inherited.map((key) => [key, undefined])), HOME: tempDir(), ...options.env };
  return launch(name, [...(options.command ?? [process.execPath, repository(entry)]), ...args], { ...options, env });
}

/** Starts any other command, with the same care. */
export function startCommand(command: string, args: string[] = [], options: ProgramOptions = {}) {
  return launch(basename(command), [command, ...args], options);
}

function launch(name: string, argv: string[], { env, cwd, netns, outlivesTest = false }: ProgramOptions): Program {
  const [command, ...args] = netns ? ["ip", "netns", "exec", netns, ...argv] : argv;
  const child = spawn(command, args, { env: { ...process.env, ...env }, cwd, stdio: ["ignore", "pipe", "pipe"] });
  const dismiss = child.pid ? ifWeDie(["sh", "-c", `kill -KILL ${child.pid}`]) : () => {};
  const exited = new Promise<Exit>((resolve) => child.once("close", (code, signal) => resolve({ code, signal })));
  const program = {
    name,
    pid: child.pid ?? Number.NaN,
    output: "",
    stdout: "",
    stderr: "",
    running: true,
    outlivesTest,
    exited,
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
      return exited.finally(() => clearTimeout(timer));
    },
  };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      program[stream] += text;
      program.output += text;
    });
  }
  child.on("error", (error) => (program.output += `${error.message}\n`));
  child.once("exit", dismiss).once("close", () => (program.running = false));
  programs.push(program);
  defer(() => program.stop());
  return program;
}

/** A folder that is removed at clean-up. */
export function tempDir() {
  const path = mkdtempSync(join(tmpdir(), "berth-"));
  defer(() => rm(path, { recursive: true, force: true }));
  return path;
}

/** Writes a private file in a new temporary folder and returns its path. */
export function tempFile(name: string, content: string | Uint8Array) {
  const path = join(tempDir(), name);
  writeFileSync(path, content, { mode: 0o600 });
  return path;
}

// Below the range from which the kernel picks the ports of outgoing connections and of `listen(0)`.
const PORTS = { first: 20_000, last: 32_000 };

/**
 * The first of `count` consecutive ports that are ours until this process ends. Each is claimed by binding
 * an abstract Unix socket named after it, which only one process can do and which the kernel frees.
 */
export async function freePort(count = 1) {
  for (let attempt = 0; attempt < 100; attempt++) {
    const first = randomInt(PORTS.first, PORTS.last - count);
    const claimed = await Promise.all(Array.from({ length: count }, (_, offset) => claim(first + offset)));
    if (claimed.every(Boolean)) return first;
  }
  throw new Error(`found no ${count} free ports between ${PORTS.first} and ${PORTS.last}`);
}

async function claim(port: number) {
  const probe = (await tryListen({ path: `\0berth-port-${port}` })) && (await tryListen({ host: "127.0.0.1", port }));
  if (probe) await new Promise((resolve) => probe.close(resolve));
  return probe !== undefined;
}

function tryListen(options: ListenOptions) {
  return new Promise<Server | undefined>((resolve) => {
    const server = createServer().once("error", () => resolve(undefined));
    server.listen(options, () => resolve(server.unref()));
  });
}

/** Polls until `look` gives something truthy. For code that also runs outside vitest; tests have `expect.poll`. */
export async function until<T>(what: string, look: () => T | Promise<T>, { timeoutMs = 60_000, intervalMs = 50 } = {}) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const found = await look();
    if (found) return found;
    if (performance.now() > deadline) throw new Error(`gave up after ${timeoutMs / 1000} s of waiting for ${what}`);
    await sleep(intervalMs);
  }
}

/** As `until`, but fails at once, with its output, if the program ends first. */
export const untilStarted = (program: Program, what: string, look: () => unknown) =>
  until(what, () => {
    if (!program.running) throw new Error(`${program.name} ended while starting:\n${program.output}`);
    return look();
  });

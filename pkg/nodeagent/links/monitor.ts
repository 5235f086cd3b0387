import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Environment } from "../../runtime/environment.ts";
import { periodically } from "../../runtime/loop.ts";

const RESTART_MS = 5000;

/**
 * Passes on a line for each change to the host's links, addresses, routes and rules, until the signal aborts. Lines can
 * be lost, so they only bring a look forward.
 */
export function monitorHost(onLine: (line: string) => void, env: Environment, signal: AbortSignal): Promise<void> {
  return periodically({ what: "Watching the host's network", intervalMs: RESTART_MS }, env, signal, async () => {
    const args = ["-Numeric", "-oneline", "monitor", "link", "address", "route", "rule"];
    const child = spawn("ip", args, { signal, stdio: ["ignore", "pipe", "ignore"] });
    createInterface(child.stdout).on("line", onLine);
    await once(child, "close");
    throw new Error(`ip monitor ended (${child.exitCode ?? child.signalCode})`);
  });
}

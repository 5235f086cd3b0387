import { join } from "node:path";
import type { Netns } from "./netns.ts";
import { repository } from "./paths.ts";
import { freePort, startCommand, tempDir, untilStarted } from "./process.ts";

const peer = (role: string, options: object) => [
  repository("test/support/netns-peer.mjs"),
  role,
  JSON.stringify(options),
];

async function startPeer(netns: Netns | undefined, role: string, options: object) {
  const program = startCommand(process.execPath, peer(role, options), { netns: netns?.name, outlivesTest: true });
  await untilStarted(program, `the ${role} peer to start`, () => program.stdout.includes("ready"));
  return program;
}

/** Serves HTTP and UDP on these ports of each address that the namespace has by now. The page is "ADDRESS PORT". */
export const startBackend = (netns: Netns, ports: number[]) => startPeer(netns, "serve", { ports });

interface AskOptions {
  readonly protocol?: "TCP" | "UDP";
  /** The source address. */
  readonly from?: string;
  /** For UDP: questions from one port are one flow. */
  readonly fromPort?: number;
  /** Each time is a new connection. */
  readonly times?: number;
  readonly timeoutMs?: number;
}

/** What a client in the namespace gets each time: the page, "refused", "silence" or an error's code. */
export async function ask(netns: Netns, address: string, port: number, options: AskOptions = {}): Promise<string[]> {
  const question = { address, port, times: 1, timeoutMs: 10_000, ...options };
  return JSON.parse(await netns.run(process.execPath, ...peer("ask", question)));
}

/** Clients that each ask on a new connection, again and again, until `stop`. `answers` are those so far, as of `ask`. */
export async function startLoad(netns: Netns, address: string, port: number, { clients = 4, pauseMs = 20 } = {}) {
  const program = await startPeer(netns, "load", { address, port, clients, pauseMs, timeoutMs: 10_000 });
  return { answers: () => program.stdout.split("\n").slice(1, -1), stop: () => program.stop() };
}

/** Milliseconds on a clock that all of the host's processes share. */
export const hostTime = () => Number(process.hrtime.bigint()) / 1e6;

/**
 * Asks on a new connection every 3 ms, or every 1% of the time that the answer has stood, so that a long wait costs
 * little. `latest` is the present answer, and the `hostTime` at which it first came.
 */
export async function followAnswers(netns: Netns, address: string, port: number) {
  const program = await startPeer(netns, "follow", { address, port, pauseMs: 3, timeoutMs: 1000 });
  function latest(): { answer: string; since: number } | undefined {
    const line = program.stdout.split("\n").slice(1, -1).at(-1);
    return line === undefined ? undefined : JSON.parse(line);
  }
  return { latest, stop: () => program.stop() };
}

/** Connects every 5 ms. `stop` resolves to the longest time between two connections that worked, in milliseconds. */
export async function watchOutage(netns: Netns, address: string, port: number) {
  const program = await startPeer(netns, "outage", { address, port });
  return { stop: () => program.stop().then(() => Number.parseFloat(program.stdout.split("\n")[1])) };
}

/** Through a Unix socket, so that the host's links and routes are not touched. Undefined is the host. */
async function relay(near: Netns | undefined, nearPort: number, far: Netns | undefined, farPort: number) {
  const socket = { path: join(tempDir(), "relay") };
  await Promise.all([
    startPeer(far, "relay", { from: socket, to: { host: "127.0.0.1", port: farPort } }),
    startPeer(near, "relay", { from: { host: "127.0.0.1", port: nearPort }, to: socket }),
  ]);
}

/** Makes this port of the namespace's loopback lead to the same on the host's. */
export const importPort = (netns: Netns, port: number) => relay(netns, port, undefined, port);

/** A port on the host's loopback that leads to this port on the namespace's. */
export async function exposePort(netns: Netns, port: number) {
  const outer = await freePort();
  await relay(undefined, outer, netns, port);
  return outer;
}

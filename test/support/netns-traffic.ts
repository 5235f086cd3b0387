import { join } from "node:path";
import type { Netns } from "./netns.ts";
import { repository } from "./paths.ts";
import { freePort, startCommand, tempDir, until } from "./process.ts";

const peer = (role: string, options: object) => [
  repository("test/support/netns-peer.mjs"),
  role,
  JSON.stringify(options),
];

async function startPeer(netns: Netns | undefined, role: string, options: object) {
  const program = startCommand(process.execPath, peer(role, options), { netns: netns?.name, outlivesTest: true });
  await until(`the ${role} peer to start`, () => {
    if (!program.running) throw new Error(`the ${role} peer ended:\n${program.output}`);
    return program.stdout.includes("ready");
  });
  return program;
}

/** Serves HTTP and UDP on these ports of each address that the namespace has by now. The page is "ADDRESS PORT". */
export const startBackend = (netns: Netns, ports: number[]) => startPeer(netns, "serve", { ports });

interface AskOptions {
  readonly protocol?: "TCP" | "UDP";
  /** The source address. */
  readonly from?: string;
  /** Each time is a new connection. */
  readonly times?: number;
  readonly timeoutMs?: number;
}

/** What a client in the namespace gets each time: the page, "refused", "silence" or an error's code. */
export async function ask(netns: Netns, address: string, port: number, options: AskOptions = {}): Promise<string[]> {
  const question = { address, port, times: 1, timeoutMs: 10_000, ...options };
  return JSON.parse(await netns.run(process.execPath, ...peer("ask", question)));
}

/**
 * A port on the host's loopback that leads to this port on the namespace's. It goes through a Unix socket, so the
 * host's links and routes are not touched.
 */
export async function exposePort(netns: Netns, port: number) {
  const socket = { path: join(tempDir(), "relay") };
  const outer = await freePort();
  await Promise.all([
    startPeer(netns, "relay", { from: socket, to: { host: "127.0.0.1", port } }),
    startPeer(undefined, "relay", { from: { host: "127.0.0.1", port: outer }, to: socket }),
  ]);
  return outer;
}

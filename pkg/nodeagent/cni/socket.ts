import { once } from "node:events";
import { chmod, lstat, mkdir, readdir, rm } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { basename, dirname } from "node:path";
import { z } from "zod";
import {
  encode,
  MAX_SOCKET_PATH_BYTES,
  PROTOCOL_VERSION,
  type Reply,
  type Request,
  readLine,
} from "../../cni/protocol.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { leaseKey } from "./queued-dels.ts";

const MAX_CONNECTIONS = 1024;
/** Longer than the plugin waits for any answer. */
const CONNECTION_LIFE_MS = 60_000;

const envelope = z.object({ version: z.literal(PROTOCOL_VERSION) });
const request: z.ZodType<Request> = z.discriminatedUnion("command", [
  z.object({ command: z.literal("ADD"), key: leaseKey, netns: z.string().min(1), pod: z.string().optional() }),
  z.object({ command: z.literal(["DEL", "CHECK"]), key: leaseKey }),
  z.object({ command: z.literal("GC"), network: z.string().min(1), valid: z.array(leaseKey.omit({ network: true })) }),
  z.object({ command: z.literal("STATUS") }),
]);

/** The signal aborts when the plugin has gone. */
export type Answerer = (request: Request, signal: AbortSignal) => Promise<Reply>;

/** Serves berth-ipam on a socket that only this user can reach. Resolves to the function that stops it. */
export async function listen(
  path: string,
  answer: Answerer,
  { log, clock }: Environment,
): Promise<() => Promise<void>> {
  async function converse(socket: Socket): Promise<void> {
    const gone = new AbortController();
    const cancel = clock.after(CONNECTION_LIFE_MS, () => socket.destroy());
    const leave = (): void => gone.abort(new Error("berth-ipam has stopped waiting"));
    socket.once("end", leave).once("close", leave).once("close", cancel);
    try {
      socket.end(encode(await answer(decode(await readLine(socket)), gone.signal)));
    } catch (error) {
      if (gone.signal.aborted) return;
      log.warn("Cannot serve a call of berth-ipam", { error: describeError(error) });
      socket.end(encode({ kind: "unavailable", why: `berth-node failed: ${describeError(error)}` }));
    }
  }

  await makeRoom(path);
  const open = new Set<Socket>();
  const server = createServer((socket) => {
    open.add(socket.once("close", () => open.delete(socket)));
    void converse(socket);
  });
  server.maxConnections = MAX_CONNECTIONS;
  const stop = async (): Promise<void> => {
    const closed = once(server.close(), "close");
    for (const socket of open) socket.destroy();
    await closed;
  };
  await once(server.listen({ path, backlog: MAX_CONNECTIONS }), "listening");
  server.on("error", (error) => log.error("Cannot accept a call of berth-ipam", { error: describeError(error) }));
  await chmod(path, 0o600).catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return stop;
}

function decode(line: string): Request {
  const message: unknown = JSON.parse(line);
  const parsed = request.safeParse(message);
  if (parsed.success && envelope.safeParse(message).success) return parsed.data;
  throw new Error(`the request is not of protocol version ${PROTOCOL_VERSION}; is berth-ipam of another release?`);
}

/** Removes only a socket that nobody listens on, and closes the folder to others only if nothing else lives there. */
async function makeRoom(path: string): Promise<void> {
  const unusable = (why: string): Error => new Error(`--ipam-socket: ${path} ${why}`);
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    throw unusable(`is longer than ${MAX_SOCKET_PATH_BYTES} bytes; choose a shorter path`);
  }
  const folder = dirname(path);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const names = await readdir(folder);
  if (names.every((name) => name === basename(path))) await chmod(folder, 0o700);
  if (!names.includes(basename(path))) return;
  if (!(await lstat(path)).isSocket()) throw unusable("exists and is not a socket; choose another path");
  if (await isServed(path)) throw unusable("is in use; is another berth-node running?");
  await rm(path);
}

async function isServed(path: string): Promise<boolean> {
  const probe = connect({ path });
  try {
    await once(probe, "connect");
    return true;
  } catch (error) {
    if (error instanceof Error && "code" in error && error.code === "ECONNREFUSED") return false;
    throw error;
  } finally {
    probe.destroy();
  }
}

import { connect } from "node:net";
import { messageOf } from "./errors.ts";
import { isFields } from "./input.ts";
import {
  encode,
  type LeaseKey,
  PROTOCOL_VERSION,
  QUEUED_DEL_VERSION,
  type Reply,
  type Request,
  readLine,
} from "./protocol.ts";

/** ADD outlasts the agent's own wait for a free address. DEL can be queued, so it does not hold up a pod for long. */
const PATIENCE_MS = { ADD: 15_000, DEL: 3000, CHECK: 10_000, GC: 30_000, STATUS: 5000 } as const;

/** Never rejects: an agent that is down, hung or unintelligible is unavailable. */
export async function ask(path: string, request: Request): Promise<Reply> {
  const socket = connect({ path });
  const ms = PATIENCE_MS[request.command];
  const timer = setTimeout(() => socket.destroy(new Error(`nothing came within ${ms / 1000} s`)), ms);
  try {
    socket.write(encode(request));
    return decodeReply(JSON.parse(await readLine(socket)));
  } catch (error) {
    const why = `no answer from berth-node at ${path} (${messageOf(error)}); check its Pod on this Node`;
    return { kind: "unavailable", why };
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

function decodeReply(reply: unknown): Reply {
  if (isFields(reply) && reply.version === PROTOCOL_VERSION) {
    const { kind, why, address, prefixLength, gateway } = reply;
    if (kind === "done") return { kind };
    if ((kind === "unavailable" || kind === "lost") && typeof why === "string") return { kind, why };
    const complete = typeof address === "string" && typeof prefixLength === "number" && typeof gateway === "string";
    if (kind === "leased" && complete) return { kind, address, prefixLength, gateway };
  }
  throw new Error(`the reply is not of protocol version ${PROTOCOL_VERSION}`);
}

/** Leaves a DEL for the agent, which sees the whole file or none. */
export async function queueDel(directory: string, key: LeaseKey): Promise<void> {
  // Loaded late, to keep it off the path of ADD.
  const { mkdir, rename, rm, writeFile } = await import("node:fs/promises");
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // Never the name of an earlier DEL, which the agent may be about to remove.
  const path = `${directory}/${Date.now()}-${process.pid}-${process.hrtime.bigint()}`;
  const draft = `${path}.new`;
  try {
    await writeFile(draft, `${JSON.stringify({ version: QUEUED_DEL_VERSION, ...key })}\n`, {
      mode: 0o600,
      flush: true,
    });
    await rename(draft, `${path}.json`);
  } finally {
    await rm(draft, { force: true });
  }
}

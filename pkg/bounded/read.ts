import { open } from "node:fs/promises";

/** The sizes that docs/limits.md states, in MiB. */
export const LIMITS = {
  /** A ConfigMap or a Secret holds 1 MiB, and a kubeconfig of a thousand clusters about 6. */
  settingsFile: 16,
  /** A gateway's table can outgrow one request, by deltas. */
  stateFile: 256,
  /** The metrics of a gateway with a full table are its longest answer. */
  gatewayAnswer: 64,
  /** etcd holds 1.5 MiB for an object unless told otherwise, and JSON can spell a byte in six. */
  watchEvent: 64,
  /** A page of 250 of the largest objects fits. Node.js cannot hold a text of 512 MiB. */
  kubeAnswer: 500,
  /** conntrack lists more than two million flows in this. */
  commandOutput: 500,
} as const;

export const MIB = 2 ** 20;

export class TooLargeError extends Error {
  override readonly name = "TooLargeError";

  constructor(what: string, limitMiB: number) {
    super(`${what} is larger than ${limitMiB} MiB, the most that berth reads`);
  }
}

/** All of a stream. Beyond the limit it ends the stream and throws TooLargeError. */
export async function readAll(stream: AsyncIterable<Uint8Array>, limitMiB: number, what: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limitMiB * MIB) throw new TooLargeError(what, limitMiB);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** All of a file, or TooLargeError. */
export async function readFileWithin(path: string, limitMiB: number): Promise<Buffer> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    if (size > limitMiB * MIB) throw new TooLargeError(path, limitMiB);
    // Pipes, devices and the files of /proc tell no size.
    return await (size > 0 ? file.readFile() : readAll(file.createReadStream({ autoClose: false }), limitMiB, path));
  } finally {
    await file.close();
  }
}

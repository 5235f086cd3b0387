// All that berth-ipam and berth-node share. A connection carries one line of JSON each way. The plugin keeps it open
// while it waits, so that the agent can tell when nobody wants the answer any more.

export const PROTOCOL_VERSION = 1;
export const QUEUED_DEL_VERSION = 1;

export const DEFAULT_SOCKET = "/run/berth/ipam.sock";
/** Node cuts a longer path short without a word. */
export const MAX_SOCKET_PATH_BYTES = 107;
/** Bounds the plugin's input and each line on the socket. A GC that names 10,000 attachments fits. */
export const MAX_MESSAGE_BYTES = 1024 * 1024;

export interface Attachment {
  readonly containerID: string;
  readonly ifName: string;
}

export interface LeaseKey extends Attachment {
  readonly network: string;
}

export type Request =
  /** `pod` is "namespace/name", and absent when the runtime is not a kubelet's. */
  | { readonly command: "ADD"; readonly key: LeaseKey; readonly netns: string; readonly pod?: string }
  | { readonly command: "DEL"; readonly key: LeaseKey }
  | { readonly command: "CHECK"; readonly key: LeaseKey }
  | { readonly command: "GC"; readonly network: string; readonly valid: readonly Attachment[] }
  | { readonly command: "STATUS" };

export interface Leased {
  readonly kind: "leased";
  readonly address: string;
  readonly prefixLength: number;
  readonly gateway: string;
}

/** Not now, but a later try may work. */
export interface Unavailable {
  readonly kind: "unavailable";
  readonly why: string;
}

/** The attachment has no lease, or its address has left the pool. */
export interface Lost {
  readonly kind: "lost";
  readonly why: string;
}

export interface Done {
  readonly kind: "done";
}

export type Reply = Leased | Unavailable | Lost | Done;

export const encode = (message: Request | Reply): string =>
  `${JSON.stringify({ version: PROTOCOL_VERSION, ...message })}\n`;

/** Resolves to the first line, and leaves the stream flowing so that its end is still noticed. */
export function readLine(stream: NodeJS.ReadableStream): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const collect = (chunk: Buffer): void => {
      const end = chunk.indexOf("\n");
      chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
      size += end < 0 ? chunk.length : end;
      if (end < 0 && size <= MAX_MESSAGE_BYTES) return;
      stream.off("data", collect);
      if (size > MAX_MESSAGE_BYTES) reject(new Error(`the message is longer than ${MAX_MESSAGE_BYTES} bytes`));
      else resolve(Buffer.concat(chunks).toString());
    };
    stream.on("data", collect).on("error", reject);
    stream.on("close", () => reject(new Error("the connection closed before a whole message had come")));
  });
}

import { LIMITS, readFileWithin, TooLargeError } from "../bounded/read.ts";
import { ConfigError } from "./error.ts";

const fixes = new Map([
  ["ENOENT", "there is no such file; check the path, and that its volume is mounted"],
  ["EISDIR", "it is a directory; name the file inside it"],
  ["EACCES", "permission denied; let the user that berth runs as read it"],
]);

/** A file's text, without its byte-order mark and with LF line ends. Throws ConfigError. */
export async function readText(path: string): Promise<string> {
  const bytes = await readFileWithin(path, LIMITS.settingsFile).catch((error: NodeJS.ErrnoException) => {
    if (error instanceof TooLargeError) {
      throw new ConfigError([`${path}: is larger than ${LIMITS.settingsFile} MiB; check that it is the right file`]);
    }
    throw new ConfigError([`${path}: cannot be read: ${fixes.get(error.code ?? "") ?? error.message}`]);
  });
  const text = decode(bytes);
  if (text === undefined || text.includes("\0"))
    throw new ConfigError([`${path}: is not UTF-8 text; save it as UTF-8`]);
  return text.replaceAll(/\r\n?/g, "\n");
}

function decode(bytes: Buffer): string | undefined {
  // Windows PowerShell redirects output as UTF-16, with a byte-order mark.
  const mark = bytes.toString("hex", 0, 2);
  const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

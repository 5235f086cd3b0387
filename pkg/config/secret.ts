import { ConfigError } from "./error.ts";
import { readText } from "./text.ts";

/** Where the keys shared with the gateways come from. A file is read on each use, so that it can rotate. */
export type Secret =
  { readonly kind: "file"; readonly path: string } | { readonly kind: "inline"; readonly key: Uint8Array };

const shortestLine = 16;

/** The bytes of padded standard base64, or undefined for anything else. */
export function decodeKey(text: string): Uint8Array | undefined {
  if (text.length % 4 !== 0 || !/^[A-Za-z0-9+/]+={0,2}$/.test(text)) return undefined;
  return new Uint8Array(Buffer.from(text, "base64"));
}

/**
 * At least one key: the first signs, and all verify. A file holds one per line. A line in base64 is decoded, so that
 * a ch-k8s-lbaas secret can move into a file unchanged; any other is its own key. Throws ConfigError.
 */
export async function readKeys(secret: Secret): Promise<Uint8Array[]> {
  if (secret.kind === "inline") return [secret.key];
  const fix = "write one key per line, as `openssl rand -base64 32` prints it";
  const keys: Uint8Array[] = [];
  const problems: string[] = [];
  for (const [index, written] of (await readText(secret.path)).split("\n").entries()) {
    const line = written.trim();
    if (line === "" || line.startsWith("#")) continue;
    if (line.length >= shortestLine) keys.push(decodeKey(line) ?? new TextEncoder().encode(line));
    else problems.push(`${secret.path}:${index + 1}: the key is shorter than ${shortestLine} characters; ${fix}`);
  }
  if (problems.length > 0) throw new ConfigError(problems);
  if (keys.length === 0) throw new ConfigError([`${secret.path}: holds no key; ${fix}`]);
  return keys;
}

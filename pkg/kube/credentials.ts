import { readFile } from "node:fs/promises";
import type { HttpsOptions } from "got";
import { ConnectionError } from "./errors.ts";

export interface Credentials {
  readonly authorization?: string | undefined;
  readonly tls: HttpsOptions;
}

export interface Connection {
  readonly server: URL;
  /** Reads them anew on each call, since tokens and certificates rotate. */
  credentials(): Promise<Credentials>;
}

/** The value is not repeated in the error, since a URL can hold a password. */
export function serverURL(text: string, origin: string): URL {
  const withScheme = text.includes("://") ? text : `https://${text}`;
  const url = URL.canParse(withScheme) ? new URL(withScheme) : undefined;
  if (url?.protocol !== "https:" || url.username !== "" || url.password !== "") {
    throw new ConnectionError(`${origin} must be a URL of the form https://host:port`);
  }
  return url;
}

export async function readSetting(what: string, file: string, fix: string): Promise<string> {
  try {
    return new TextDecoder().decode(await readFile(file));
  } catch (error) {
    const code = error instanceof Error && "code" in error ? ` (${String(error.code)})` : "";
    throw new ConnectionError(`cannot read the ${what} ${file}${code}: ${fix}`);
  }
}

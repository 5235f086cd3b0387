import type { HttpsOptions } from "got";
import { readText } from "../config/text.ts";
import { describeError } from "../observability/logger.ts";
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

export async function readSetting(what: string, file: string, fix?: string): Promise<string> {
  try {
    return await readText(file);
  } catch (error) {
    throw new ConnectionError(`${what} ${describeError(error)}${fix === undefined ? "" : `; ${fix}`}`);
  }
}

/** Catches what would otherwise fail every request, and in words that point elsewhere. */
export function checked(credentials: Credentials, origin: string): Credentials {
  const { authorization, tls } = credentials;
  if (authorization !== undefined && !/^Bearer [!-~]+$/.test(authorization)) {
    throw new ConnectionError(`${origin} has a token that is empty or not one line of ASCII: replace it`);
  }
  if (tls.certificateAuthority !== undefined && !String(tls.certificateAuthority).includes("-----BEGIN ")) {
    throw new ConnectionError(`${origin} has a CA that holds no PEM certificate: replace it with the cluster's`);
  }
  return credentials;
}

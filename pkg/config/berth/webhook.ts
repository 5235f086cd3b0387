import type { Document, Path } from "../document/document.ts";
import { field } from "../document/schema.ts";
import { ConfigError } from "../error.ts";
import type { Findings } from "../findings.ts";
import { duration, type Kind, matching, text } from "../kinds.ts";
import { labelSelector, type Selector } from "../label-selector.ts";
import { readCertificates } from "../pem.ts";
import { decodeKey } from "../secret.ts";
import { readText } from "../text.ts";

/** Where signed events go. The URL's path and query may hold a token, so they are never shown. */
export interface WebhookEndpoint {
  readonly url: string;
  readonly secretFile: string;
  readonly caFile?: string | undefined;
  readonly timeoutMs: number;
}

/** An endpoint that hears of some Nodes. */
export interface NodeWebhook extends WebhookEndpoint {
  /** A DNS label, unique in its list. */
  readonly name: string;
  /** Absent: every Node. */
  readonly nodeSelector?: Selector | undefined;
}

const webhookURL: Kind<string> = {
  expected: "a URL that starts with https:// or http:// and has no user or fragment",
  secret: true,
  read(value) {
    const url = value.trim();
    return /^https?:\/\/[^\s/?#@\\]+([/?][^\s#]*)?$/i.test(url) && URL.canParse(url) ? url : undefined;
  },
};

/** The keys of a `NodeWebhook`, with `timeout` for `timeoutMs`. */
export const webhookFields = (defaultTimeoutMs: number) => ({
  name: field(matching(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "a name of at most 63 lower-case letters, digits and -")),
  url: field(webhookURL),
  secretFile: field({ ...text, expected: "the path of the file with the signing secret" }),
  caFile: field({ ...text, expected: "the path of a PEM file" }).optional(),
  timeout: field(duration("100ms", "5m")).default(defaultTimeoutMs),
  nodeSelector: field(labelSelector).optional(),
});

/** Checks the list of webhooks at `path` for a name given twice, and for files that cannot be used. */
export async function checkWebhooks(document: Document, path: Path, findings: Findings): Promise<void> {
  const listed = document.at(path);
  const names = new Set<string>();
  for (const index of Array.isArray(listed) ? listed.keys() : []) {
    const place = (key: string): string => document.place([...path, index, key]);
    const [name, secretFile, caFile] = ["name", "secretFile", "caFile"].map((key) =>
      document.text([...path, index, key])?.trim(),
    );
    if (name && names.has(name)) findings.problem(place("name"), "is used twice; give each its own");
    if (name) names.add(name);
    if (secretFile) await findings.follow(place("secretFile"), secretFile, readSigningKeys);
    if (caFile) await readCertificates({ place: place("caFile"), path: caFile }, findings);
  }
}

/** What Standard Webhooks asks for. */
const SHORTEST_KEY_BYTES = 24;

/** The keys in a file of Standard Webhooks secrets, one on each line. Throws ConfigError. */
export async function readSigningKeys(path: string): Promise<Uint8Array[]> {
  const fix = 'write one secret per line, as `echo "whsec_$(openssl rand -base64 32)"` prints it';
  const keys = (await readText(path)).split("\n").flatMap((written, index) => {
    const line = written.trim();
    if (line === "" || line.startsWith("#")) return [];
    const key = decodeKey(line.replace(/^whsec_/, ""));
    if (key && key.length >= SHORTEST_KEY_BYTES) return [key];
    throw new ConfigError([`${path}:${index + 1}: is not ${SHORTEST_KEY_BYTES} bytes or more in base64; ${fix}`]);
  });
  if (keys.length === 0) throw new ConfigError([`${path}: holds no secret; ${fix}`]);
  return keys;
}

import { createPrivateKey, X509Certificate } from "node:crypto";
import { ConfigError } from "../../config/error.ts";
import { readText } from "../../config/text.ts";
import type { KeyPair } from "../../observability/certificate.ts";

/** The secure port's certificate and key, or undefined if neither is named. Throws ConfigError. */
export async function readKeyPair(certFile?: string, keyFile?: string): Promise<KeyPair | undefined> {
  if (certFile === undefined && keyFile === undefined) return undefined;
  if (certFile === undefined || keyFile === undefined)
    throw new ConfigError(["--tls-cert-file and --tls-private-key-file go together; give both or neither"]);

  const problems: string[] = [];
  async function read<T>(file: string, expected: string, parse: (pem: string) => T) {
    try {
      const pem = await readText(file);
      return { pem, parsed: parse(pem) };
    } catch (error) {
      problems.push(...(error instanceof ConfigError ? error.problems : [`${file}: expected ${expected}`]));
      return undefined;
    }
  }
  const cert = await read(certFile, "a PEM certificate", (pem) => new X509Certificate(pem));
  const key = await read(keyFile, "a PEM key without a passphrase", createPrivateKey);
  if (!cert || !key) throw new ConfigError(problems);
  if (!cert.parsed.checkPrivateKey(key.parsed))
    throw new ConfigError([`${keyFile}: is not the key of the first certificate in ${certFile}; name a matching pair`]);
  return { cert: cert.pem, key: key.pem };
}

import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Findings } from "./findings.ts";
import { readText } from "./text.ts";

/** A setting that names a PEM file. */
export interface PEMSetting {
  readonly place: string;
  readonly path: string;
}

function tried<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}

export function checkCertificates(place: string, pem: string, findings: Findings): string | undefined {
  if (tried(() => new X509Certificate(pem)) !== undefined) return pem;
  return findings.problem(place, "holds no certificate; expected PEM text with a BEGIN CERTIFICATE block");
}

export async function readCertificates({ place, path }: PEMSetting, findings: Findings): Promise<string | undefined> {
  const pem = await findings.follow(place, path, readText);
  return pem === undefined ? undefined : checkCertificates(place, pem, findings);
}

export async function readKeyPair(
  certFile: PEMSetting,
  keyFile: PEMSetting,
  findings: Findings,
): Promise<{ cert: string; key: string } | undefined> {
  const cert = await readCertificates(certFile, findings);
  const key = await findings.follow(keyFile.place, keyFile.path, readText);
  if (key === undefined) return undefined;
  const parsed = tried(() => createPrivateKey(key));
  if (parsed === undefined)
    return findings.problem(keyFile.place, "holds no private key; expected PEM text without a passphrase");
  if (cert === undefined) return undefined;
  if (new X509Certificate(cert).checkPrivateKey(parsed)) return { cert, key };
  return findings.problem(keyFile.place, "is not the certificate's key; name the two files of one pair");
}

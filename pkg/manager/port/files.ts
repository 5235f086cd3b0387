import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { ConfigError } from "../../config/error.ts";
import { Findings } from "../../config/findings.ts";
import { readCertificates } from "../../config/pem.ts";
import type { KeyPair } from "../../observability/certificate.ts";
import { describeError } from "../../observability/logger.ts";
import { readKeyPair } from "./key-pair.ts";

/** The PEM files that flags name for the secure port. */
export interface PortFiles {
  readonly certFile?: string | undefined;
  readonly keyFile?: string | undefined;
  /** As `--tls-sni-cert-key` takes them: `cert,key` or `cert,key:name,name`. */
  readonly byName: readonly string[];
  readonly clientCAFile?: string | undefined;
  readonly proxyCAFile?: string | undefined;
}

export interface NamedKeyPair {
  readonly keyPair: KeyPair;
  /** Empty: the names in the certificate. */
  readonly names: readonly string[];
}

export interface PortPEMs {
  readonly keyPair: KeyPair | undefined;
  readonly byName: readonly NamedKeyPair[];
  readonly clientCA: string | undefined;
  readonly proxyCA: string | undefined;
}

/** Throws ConfigError. */
export async function readPortFiles(files: PortFiles): Promise<PortPEMs> {
  const findings = new Findings();
  const authority = async (place: string, path: string | undefined) =>
    path === undefined ? undefined : readCertificates({ place, path }, findings);
  const keyPair = await findings.attempt(readKeyPair(files.certFile, files.keyFile));
  const byName: NamedKeyPair[] = [];
  for (const entry of files.byName) {
    const [, certFile, keyFile, names] = /^([^,:]+),([^,:]+)(?::(.+))?$/.exec(entry) ?? [];
    if (certFile === undefined) findings.problem("--tls-sni-cert-key", "expected cert,key or cert,key:name,name");
    const pair = await findings.attempt(readKeyPair(certFile?.trim(), keyFile?.trim()));
    if (pair) byName.push({ keyPair: pair, names: names?.split(",").map((name) => name.trim().toLowerCase()) ?? [] });
  }
  const clientCA = await authority("--client-ca-file", files.clientCAFile);
  const proxyCA = await authority("--requestheader-client-ca-file", files.proxyCAFile);
  return findings.conclude({ keyPair, byName, clientCA, proxyCA }).config;
}

/** The pair in `--cert-dir`, under the names that other managers give it, and made if it is not there. */
export async function filesIn(
  folder: string,
  make: () => Promise<KeyPair>,
): Promise<Pick<PortFiles, "certFile" | "keyFile">> {
  const certFile = join(folder, "cloud-controller-manager.crt");
  const keyFile = join(folder, "cloud-controller-manager.key");
  if (existsSync(certFile) || existsSync(keyFile)) return { certFile, keyFile };
  const { cert, key } = await make();
  try {
    await mkdir(folder, { recursive: true });
    await writeFile(keyFile, key, { mode: 0o600 });
    await writeFile(certFile, cert);
  } catch (error) {
    throw new ConfigError([`--cert-dir: name a folder that berth may write to, or none (${describeError(error)})`]);
  }
  return { certFile, keyFile };
}

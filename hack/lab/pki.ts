// Usage: tsx pki.ts FOLDER. Writes the keys and certificates of the Kubernetes lab, so that it needs no OpenSSL.
import { KeyObject, webcrypto } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const CA = "CN=lab-ca";

const write = (name: string, content: string | Buffer) => writeFileSync(join(process.argv[2], name), content);

async function newKeys(name: string) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  write(`${name}.key`, KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }));
  return keys;
}

const ca = await newKeys("ca");

async function issue(name: string, subject: string, extensions: x509.Extension[]) {
  const { publicKey } = name === "ca" ? ca : await newKeys(name);
  const signer = { issuer: CA, signingKey: ca.privateKey, signingAlgorithm: ALGORITHM };
  const certificate = await x509.X509CertificateGenerator.create({ subject, publicKey, extensions, ...signer });
  write(`${name}.crt`, `${certificate.toString("pem")}\n`);
}

await issue("ca", CA, [new x509.BasicConstraintsExtension(true, undefined, true)]);
await issue("apiserver", "CN=kube-apiserver", [
  new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
  new x509.SubjectAlternativeNameExtension([
    { type: "ip", value: "127.0.0.1" },
    { type: "dns", value: "localhost" },
  ]),
]);
await issue("admin", "O=system:masters, CN=lab-admin", [
  new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth]),
]);
write("sa.pub", KeyObject.from((await newKeys("sa")).publicKey).export({ type: "spki", format: "pem" }));

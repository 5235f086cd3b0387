import { KeyObject, webcrypto } from "node:crypto";
import * as x509 from "@peculiar/x509";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

interface Options {
  readonly use?: "ca" | "clientAuth" | "serverAuth";
  readonly notAfter?: Date;
}

/** A root CA, or with `issuer` any other certificate. `cert` holds the chain without its root, as a client sends it. */
export async function certificate(
  subject: string,
  { use = "ca", notAfter = new Date(Date.now() + 86_400_000) }: Options = {},
  issuer?,
) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const made = await x509.X509CertificateGenerator.create({
    subject,
    issuer: issuer?.subject ?? subject,
    publicKey: keys.publicKey,
    signingKey: issuer?.privateKey ?? keys.privateKey,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(0),
    notAfter,
    extensions: [
      use === "ca"
        ? new x509.BasicConstraintsExtension(true, undefined, true)
        : new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[use]]),
    ],
  });
  const cert = `${made.toString("pem")}\n${issuer?.chain ?? ""}`;
  const self = { subject, privateKey: keys.privateKey, chain: issuer ? cert : "" };
  return {
    cert,
    key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString(),
    issue: (name: string, options: Options = {}) => certificate(name, { use: "clientAuth", ...options }, self),
  };
}

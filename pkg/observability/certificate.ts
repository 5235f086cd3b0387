import { KeyObject, webcrypto } from "node:crypto";

/** PEM text. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

const HOUR_MS = 3_600_000;
/** Nothing renews it, so it has to outlast any run. */
const LIFETIME_MS = 10 * 365 * 24 * HOUR_MS;
const ALGORITHMS = {
  ECDSA: { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" },
  RSA: { name: "RSASSA-PKCS1-v1_5", modulusLength: 2048, publicExponent: new Uint8Array([1, 0, 1]), hash: "SHA-256" },
};

/** A certificate for this machine's loopback names. It is valid from an hour ago, for clients whose clock is behind. */
export async function selfSignedKeyPair(
  commonName: string,
  now: number,
  type: keyof typeof ALGORITHMS = "ECDSA",
): Promise<KeyPair> {
  const x509 = await import("@peculiar/x509");
  const algorithm = ALGORITHMS[type];
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [commonName] }],
    notBefore: new Date(now - HOUR_MS),
    notAfter: new Date(now + LIFETIME_MS),
    signingAlgorithm: algorithm,
    keys,
    extensions: [
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: "dns", value: "localhost" },
        { type: "ip", value: "127.0.0.1" },
        { type: "ip", value: "::1" },
      ]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return { cert: certificate.toString("pem"), key: key.toString() };
}

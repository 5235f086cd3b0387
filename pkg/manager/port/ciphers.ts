import { getCiphers } from "node:tls";
import { ConfigError } from "../../config/error.ts";

/** Go does not let these be chosen either. */
const TLS_1_3 = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];
/** Go knows these, and OpenSSL has dropped them. */
const RETIRED = /^TLS_(ECDHE_(RSA|ECDSA)|RSA)_WITH_(3DES_EDE_CBC|RC4_128)_SHA$/;

const opensslName = (suite: string): string =>
  suite
    .replace(/^TLS_(RSA_WITH_)?|WITH_|CBC_|(?<=POLY1305)_SHA256/g, "")
    .replace("AES_", "AES")
    .replaceAll("_", "-");

/** OpenSSL's cipher list for the IANA names that Kubernetes' programs take. Throws ConfigError. */
export function cipherList(suites: readonly string[]): string | undefined {
  if (suites.length === 0) return undefined;
  const chosen = suites.filter((suite) => !TLS_1_3.includes(suite) && !RETIRED.test(suite));
  const unknown = chosen.filter((suite) => !getCiphers().includes(opensslName(suite).toLowerCase()));
  if (unknown.length === 0) return [...TLS_1_3, ...chosen.map(opensslName)].join(":");
  const expected = "IANA names such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256";
  throw new ConfigError(
    unknown.map((suite) => `--tls-cipher-suites: expected ${expected}, not ${JSON.stringify(suite)}`),
  );
}

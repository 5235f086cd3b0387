import type { TLSSettings } from "../../openstack/credentials.ts";
import type { Findings } from "../findings.ts";
import { boolean } from "../kinds.ts";
import { checkCertificates, readCertificates, readKeyPair } from "../pem.ts";
import type { Login, LoginKey } from "./login-settings.ts";

/** Reads the PEM files that the login names. */
export async function readTLS(login: Login, findings: Findings): Promise<TLSSettings> {
  const file = (key: LoginKey) => {
    const path = login.get(key);
    return path === undefined ? undefined : { place: login.place(key), path };
  };
  const [caFile, certFile, keyFile] = [file("ca-file"), file("cert-file"), file("key-file")];

  const inline = login.get("cafilecontents");
  const ca = caFile
    ? await readCertificates(caFile, findings)
    : inline && checkCertificates(login.place("cafilecontents"), inline, findings);

  const pair = certFile && keyFile && (await readKeyPair(certFile, keyFile, findings));
  const alone = certFile && keyFile ? undefined : (certFile ?? keyFile);
  if (alone) findings.warn(alone.place, "is ignored; a client certificate needs both its certificate and its key");

  // A file that checked certificates before berth read it must go on doing so, so True is not true.
  const insecure = login.get("tls-insecure") ?? "false";
  if (insecure === "true")
    findings.warn(login.place("tls-insecure"), "the cloud's certificates are not checked; name a CA file instead");
  else if (boolean.read(insecure) !== false)
    findings.warn(
      login.place("tls-insecure"),
      "certificates are still checked; only true, in lower case, turns that off",
    );

  return { ca, ...pair, insecure: insecure === "true" };
}

import { shownValues } from "../../pkg/config/flags/command-line.ts";
import { type Connection, loadConnection, podConnection } from "../../pkg/kube/connection.ts";
import { cipherList } from "../../pkg/manager/port/ciphers.ts";
import { readPortFiles } from "../../pkg/manager/port/files.ts";
import type { SecurePort } from "../../pkg/manager/port/serving.ts";
import { type Flags, program } from "./flags.ts";

/** Gives what `read` does, or notes its problems and gives undefined. */
export type Noting = <T>(read: () => T | Promise<T>) => Promise<T | undefined>;

const TLS_VERSIONS = {
  VersionTLS10: "TLSv1",
  VersionTLS11: "TLSv1.1",
  VersionTLS12: "TLSv1.2",
  VersionTLS13: "TLSv1.3",
} as const;

const orElse = (given: readonly string[], fallback: string) => (given.length > 0 ? given : [fallback]);

/** `flags` has the defaults filled in that depend on other flags. Undefined if the port is off. */
export async function securePort(
  flags: Flags,
  processEnv: NodeJS.ProcessEnv,
  noting: Noting,
): Promise<SecurePort | undefined> {
  const port = flags["secure-port"];
  if (!port) return undefined;
  const files = {
    certFile: flags["tls-cert-file"],
    keyFile: flags["tls-private-key-file"],
    byName: flags["tls-sni-cert-key"],
    clientCAFile: flags["client-ca-file"],
    proxyCAFile: flags["requestheader-client-ca-file"],
  };
  await noting(() => readPortFiles(files));

  // Not --kubeconfig: under a hosted control plane the scraper belongs to the cluster that the Pod runs in.
  const reviewer = (kubeconfig: string | undefined): Promise<Connection | undefined> =>
    noting(() =>
      kubeconfig === undefined ? podConnection(flags, processEnv) : loadConnection({ kubeconfig }, processEnv),
    );
  return {
    address: flags["bind-address"],
    port,
    trust: {
      files,
      certDir: flags["cert-dir"],
      minVersion: TLS_VERSIONS[flags["tls-min-version"]],
      ciphers: await noting(() => cipherList(flags["tls-cipher-suites"])),
      proxyHeaders: {
        allowedNames: flags["requestheader-allowed-names"],
        username: orElse(flags["requestheader-username-headers"], "x-remote-user"),
        uid: flags["requestheader-uid-headers"],
        group: orElse(flags["requestheader-group-headers"], "x-remote-group"),
        extraPrefixes: orElse(flags["requestheader-extra-headers-prefix"], "x-remote-extra-"),
      },
    },
    authentication: {
      connection: await reviewer(flags["authentication-kubeconfig"]),
      skipLookup: flags["authentication-skip-lookup"],
      keepMs: flags["authentication-token-webhook-cache-ttl"],
    },
    authorization: {
      connection: await reviewer(flags["authorization-kubeconfig"]),
      openPaths: flags["authorization-always-allow-paths"],
      keepMs: {
        allowed: flags["authorization-webhook-cache-authorized-ttl"],
        refused: flags["authorization-webhook-cache-unauthorized-ttl"],
      },
    },
    flags: shownValues(program.flags, flags),
  };
}

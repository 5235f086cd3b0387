import { boolean, choice, duration, integer, ipAddress, list, repeated, text } from "../../pkg/config/flags/kinds.ts";

const remembered = (what: string) => duration(`How long ${what} is remembered`, 10, { zero: true });

/** The secure port's flags, as Kubernetes' own components name them. */
export const portFlags = {
  "secure-port": integer(
    "The HTTPS port for health and metrics; 0 turns it off (default: 10258, or 0 with a ch-k8s-lbaas file)",
    undefined,
    { min: 0, max: 65535 },
  ),
  "bind-address": ipAddress("Where the secure port listens", "0.0.0.0"),
  "tls-cert-file": text("file", "The secure port's PEM certificate chain (default: self-signed, in memory)"),
  "tls-private-key-file": text("file", "The PEM key of that certificate"),
  "cert-dir": text("folder", "Without those two: where the pair is kept, and made if it is missing"),
  "tls-sni-cert-key": repeated("cert,key[:names]", "A pair for callers who ask for these names, or for its own"),
  "tls-min-version": {
    ...choice("The oldest protocol to accept", ["VersionTLS12", "VersionTLS13", "VersionTLS11", "VersionTLS10"]),
    placeholder: "version",
  },
  "tls-cipher-suites": list("names", "The suites to accept under TLS 1.2, by their IANA names"),

  "client-ca-file": text("file", "Signs callers' certificates (default: the cluster's)"),
  "requestheader-client-ca-file": text("file", "Signs front proxies' certificates (default: the cluster's)"),
  "requestheader-allowed-names": list("names", "The common names that such a proxy may have (default: any)"),
  "requestheader-username-headers": list("names", "Where it names the user (default: x-remote-user)"),
  "requestheader-uid-headers": list("names", "Where it gives the user's UID"),
  "requestheader-group-headers": list("names", "Where it names the groups (default: x-remote-group)"),
  "requestheader-extra-headers-prefix": list(
    "names",
    "Starts its other headers on the user (default: x-remote-extra-)",
  ),
  "authentication-skip-lookup": boolean("Do not read the cluster's certificate authorities", false),
  "authentication-kubeconfig": text("file", "The cluster that checks tokens (default: the Pod's)"),
  "authentication-token-webhook-cache-ttl": remembered("a token's check"),
  "authorization-kubeconfig": text("file", "The cluster that decides who may read (default: the Pod's)"),
  "authorization-webhook-cache-authorized-ttl": remembered("a permission"),
  "authorization-webhook-cache-unauthorized-ttl": remembered("a refusal"),
  "authorization-always-allow-paths": list("paths", "Served to anyone, as the health paths are; * may end one"),
};

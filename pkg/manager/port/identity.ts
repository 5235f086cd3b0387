import { X509Certificate } from "node:crypto";
import { unescape } from "node:querystring";
import type { AccessRequest, Peer } from "../../observability/secure-port.ts";
import type { Authorities, ProxyHeaders } from "./authorities.ts";

export interface User {
  readonly username: string;
  readonly uid?: string | undefined;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

const AUTHENTICATED = "system:authenticated";

/** Who a client certificate says that the caller is, or whom a front proxy that holds one calls for. */
export function certifiedUser(
  { peer, headers }: AccessRequest,
  { clientCA, proxy }: Authorities,
  now: number,
): User | undefined {
  if (!peer) return undefined;
  const isProxy =
    proxy &&
    descendsFrom(peer, proxy.ca, now) &&
    (proxy.allowedNames.length === 0 || proxy.allowedNames.includes(peer.commonName));
  const proxied = isProxy ? proxiedUser(headers, proxy) : undefined;
  if (proxied) return proxied;
  if (clientCA === undefined || peer.commonName === "" || !descendsFrom(peer, clientCA, now)) return undefined;
  return { username: peer.commonName, groups: [...peer.organizations, AUTHENTICATED] };
}

/**
 * The handshake has checked the chain against both bundles as one. This tells which of them it leads to, and that it
 * still does: a connection can outlast a certificate or a CA.
 */
function descendsFrom({ verified, chain }: Peer, bundle: string, now: number): boolean {
  if (!verified) return false;
  const anchors = Array.from(
    bundle.matchAll(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g),
    ([pem]) => new X509Certificate(pem),
  );
  for (const [index, certificate] of chain.entries()) {
    if (Date.parse(certificate.validTo) < now) return false;
    const signed = (issuer: X509Certificate) => certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
    if (anchors.some(signed)) return true;
    const next = chain[index + 1];
    if (!next?.ca || !signed(next)) return false;
  }
  return false;
}

function proxiedUser(headers: AccessRequest["headers"], names: ProxyHeaders): User | undefined {
  const values = (among: readonly string[]) =>
    among.flatMap((name) => headers[name.toLowerCase()] ?? []).filter(Boolean);
  const [username] = values(names.username);
  if (username === undefined) return undefined;
  const extras = names.extraPrefixes.flatMap((prefix) =>
    Object.keys(headers)
      .filter((name) => name.startsWith(prefix.toLowerCase()))
      .map((name) => [unescape(name.slice(prefix.length)), values([name])] as const),
  );
  const groups = [...values(names.group), AUTHENTICATED];
  return { username, uid: values(names.uid)[0], groups, extra: Object.fromEntries(extras) };
}

import type { Ingress } from "../../../../cloudprovider/loadbalancer.ts";
import type { Settings } from "./settings.ts";

/** Wildcard DNS services take an IPv6 address with hyphens, and a label can neither start nor end with one. */
const asLabels = (address: string) => address.replace(/^:/, "0:").replace(/:$/, ":0").replaceAll(":", "-");

/** The status for these addresses: of each family, the floating IP or else the load balancer's own. */
export function ingressOf(
  { hostname, hostnameSuffix, proxyProtocol }: Settings,
  addresses: readonly string[],
): Ingress[] {
  if (hostname !== undefined) return [{ hostname }];
  if (hostnameSuffix !== undefined) return addresses.map((ip) => ({ hostname: `${asLabels(ip)}.${hostnameSuffix}` }));
  // kube-proxy short-circuits a VIP, which would bring pods connections without the PROXY header.
  return addresses.map((ip) => ({ ip, ipMode: proxyProtocol ? "Proxy" : "VIP" }));
}

import type { NodeAddress } from "../../../cloudprovider/instances.ts";
import { canonicalAddress } from "../../../net/address.ts";
import type { Port } from "../../../openstack/neutron.ts";
import type { Server } from "../../../openstack/nova.ts";
import { isInterfacePort } from "./marks.ts";

type Entry = Server["addresses"][string][number];

/** Tells whether one of Nova's addresses is on one of these ports. Only the MAC tells that of a floating IP. */
function onAnyOf(ports: readonly Port[]) {
  const macs = new Set(ports.map(({ mac_address }) => mac_address.toLowerCase()).filter(Boolean));
  const fixed = new Set(ports.flatMap((port) => port.fixed_ips).map(({ ip_address }) => canonicalAddress(ip_address)));
  return (entry: Entry): boolean => {
    const mac = entry["OS-EXT-IPS-MAC:mac_addr"].toLowerCase();
    return mac && macs.size > 0 ? macs.has(mac) : fixed.has(canonicalAddress(entry.addr));
  };
}

/**
 * A server and its ports as they would be without the secondary interfaces that berth made.
 *
 * Nova and Neutron are never read in the same instant, and Nova's addresses lag. So Nova may show an address whose port
 * is not among `ports`, having just come or gone, and nothing says whose it is. Where interfaces are `inUse`, such an
 * address is held back until a reading has its port, unless the Node shows it already (`known`). Elsewhere it counts: its
 * port may be another project's, which no reading will ever have.
 */
export function withoutInterfaces(
  server: Server,
  all: readonly Port[],
  { known = [], inUse }: { readonly known?: readonly NodeAddress[] | undefined; readonly inUse: boolean },
): { readonly server: Server; readonly ports: readonly Port[] } {
  // A cloud that hides a server's ports leaves only Nova to go by, and cannot have secondary interfaces.
  if (all.length === 0) return { server, ports: all };
  const ports = all.filter((port) => !isInterfacePort(port));
  const [isOrdinary, isSecondary] = [onAnyOf(ports), onAnyOf(all.filter(isInterfacePort))];
  const isShown = ({ addr }: Entry): boolean => known.some(({ address }) => address === canonicalAddress(addr));
  const counts = (entry: Entry): boolean => isOrdinary(entry) || (!isSecondary(entry) && (!inUse || isShown(entry)));
  const addresses = Object.entries(server.addresses).map(([name, entries]) => [name, entries.filter(counts)] as const);
  return { server: { ...server, addresses: Object.fromEntries(addresses) }, ports };
}

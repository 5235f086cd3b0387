import type { Handover } from "../../cloudprovider/loadbalancer.ts";
import type { Cluster } from "../../cloudprovider/provider.ts";
import type { FloatingIP, Neutron } from "../../openstack/neutron.ts";
import { markIn, ownerMark } from "./marks.ts";

export interface Destination {
  readonly portID: string;
  readonly fixedAddress: string;
  /** For a floating IP that this cluster owns. It holds the new back end's mark. */
  readonly description: string;
}

/**
 * Points a moving Service's floating IP at its new port. Its mark changes in the same call, so that at every moment
 * exactly one back end owns it. One that is borrowed or kept stays so.
 */
export async function takeFloatingIP(
  { floatingIPs }: { readonly floatingIPs: Pick<Neutron["floatingIPs"], "list" | "update"> },
  cluster: Cluster,
  { address, portID: from }: Handover,
  { portID, fixedAddress, description }: Destination,
  signal: AbortSignal,
): Promise<FloatingIP> {
  const found = await floatingIPs.list({ floating_ip_address: address }, signal);
  const arrived = found.find(({ port_id }) => port_id === portID);
  if (arrived) return arrived;
  const floatingIP = found.find(({ port_id }) => port_id === from || port_id === null);
  if (!floatingIP) throw new Error(`the floating IP ${address} was deleted, or moved off the port ${from}`);
  const mark = markIn(floatingIP.description);
  const owned = mark === ownerMark(cluster, "gateway") || mark === ownerMark(cluster, "octavia");
  const body = { port_id: portID, fixed_ip_address: fixedAddress, ...(owned && { description }) };
  return floatingIPs.update(floatingIP.id, body, { revision: floatingIP.revision_number }, signal);
}

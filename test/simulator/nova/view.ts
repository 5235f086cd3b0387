import { familyOf } from "../../../pkg/net/address.ts";
import type { Nova } from "./nova.ts";

const VM_STATES = { BUILD: "building", SHUTOFF: "stopped" };
export const vmState = ({ status }) => VM_STATES[status] ?? status.toLowerCase();

const POWER_STATES = { ACTIVE: 1, SHUTOFF: 4, SHELVED_OFFLOADED: 4 };

function addresses({ neutron, world }: Nova, server) {
  const heardOf = ({ id }) => neutron.associatedAt.get(id) + world.settings.settleMs <= world.now();
  const byNetwork = {};
  for (const port of neutron.ports.where("device_id", server.id)) {
    const entry = (addr: string, type: string) => ({
      version: familyOf(addr) === "IPv4" ? 4 : 6,
      addr,
      "OS-EXT-IPS:type": type,
      "OS-EXT-IPS-MAC:mac_addr": port.mac_address,
    });
    const floating = neutron.floatingIPs.where("port_id", port.id).filter(heardOf);
    const entries = (byNetwork[neutron.networks.items.get(port.network_id).name] ??= []);
    for (const { ip_address } of port.fixed_ips) {
      const own = floating.filter((each) => each.fixed_ip_address === ip_address);
      entries.push(entry(ip_address, "fixed"), ...own.map((each) => entry(each.floating_ip_address, "floating")));
    }
  }
  return byNetwork;
}

/** A server as microversion 2.`minor` shows it to a member. */
export function serverView(nova: Nova, server, minor: number) {
  const { id, name, status } = server;
  const { id: flavorID, name: original_name, ...size } = server.flavor;
  const placed = status !== "SHELVED_OFFLOADED";
  return {
    id,
    name,
    status,
    tenant_id: server.projectID,
    user_id: server.userID,
    metadata: server.metadata,
    hostId: placed ? Buffer.from(server.zone).toString("hex").padEnd(56, "0") : "",
    image: { id: server.image },
    flavor: minor >= 47 ? { ...size, original_name, ephemeral: 0, swap: 0, extra_specs: {} } : { id: flavorID },
    created: server.created,
    updated: server.updated,
    addresses: addresses(nova, server),
    accessIPv4: "",
    accessIPv6: "",
    fault: server.fault,
    "OS-EXT-AZ:availability_zone": placed ? server.zone : "",
    "OS-EXT-STS:task_state": nova.taskState(server),
    "OS-EXT-STS:vm_state": vmState(server),
    "OS-EXT-STS:power_state": POWER_STATES[status] ?? 0,
    ...(minor >= 26 && { tags: server.tags }),
    ...(minor >= 90 && { "OS-EXT-SRV-ATTR:hostname": name.toLowerCase().replaceAll(/[ _.]/g, "-") }),
  };
}

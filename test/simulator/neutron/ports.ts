import { randomBytes } from "node:crypto";
import { canonicalAddress, canonicalCIDR } from "../../../pkg/net/address.ts";
import type { Kind } from "./collection.ts";
import { disallowed, malformed, neutronError } from "./errors.ts";
import { UNASSOCIATED } from "./floating-ips.ts";
import type { Neutron } from "./neutron.ts";
import { groupsOfPort } from "./security-groups.ts";

const MOST_ADDRESS_PAIRS = 10;

const VNIC_TYPES = ["normal", "direct", "direct-physical", "macvtap", "vdpa", "baremetal", "virtio-forwarder"];

const newMAC = () => `fa:16:3e${randomBytes(3).toString("hex").replaceAll(/../g, ":$&")}`;

function addressPairs({ id, allowed_address_pairs, mac_address, port_security_enabled }) {
  const pairs = (allowed_address_pairs ?? []).map((pair) => ({ mac_address, ...pair }));
  if (pairs.length > MOST_ADDRESS_PAIRS) {
    const message = `The number of allowed address pair exceeds the maximum ${MOST_ADDRESS_PAIRS}.`;
    throw neutronError(400, "AllowedAddressPairExhausted", message);
  }
  for (const { ip_address } of pairs) {
    if (canonicalAddress(ip_address) ?? canonicalCIDR(ip_address)) continue;
    throw malformed(`Invalid input for allowed_address_pairs. Reason: '${ip_address}' is not a valid IP address.`);
  }
  if (new Set(pairs.map((pair) => `${pair.mac_address} ${pair.ip_address}`)).size < pairs.length) {
    throw neutronError(400, "DuplicateAddressPairInRequest", `Request contains duplicate address pair on port ${id}.`);
  }
  if (pairs.length > 0 && !port_security_enabled) {
    const message = "Port Security must be enabled in order to have allowed address pairs on a port.";
    throw neutronError(409, "AddressPairAndPortSecurityRequired", message);
  }
  return pairs;
}

function checkPolicy(fields, caller) {
  if ("binding:host_id" in fields && !caller.admin) throw disallowed("update_port:binding:host_id");
}

function hasFixedIP(port, conditions: string[]) {
  const pairs = conditions.map((condition) => condition.split("="));
  return pairs.every(([key]) =>
    port.fixed_ips.some((ip) => pairs.some(([other, value]) => other === key && ip[key] === value)),
  );
}

/** Whether an update names only fixed addresses, and would leave the port with those that it has. */
function keepsFixedIPs(port, { fixed_ips: wanted, ...others }) {
  if (wanted?.length !== port.fixed_ips.length || Object.keys(others).length > 0) return false;
  const left = [...port.fixed_ips];
  const claim = (key: string) => (entry) => {
    const index = left.findIndex((held) => held[key] === entry[key]);
    return index >= 0 && left.splice(index, 1);
  };
  const [named, unnamed] = [wanted.filter((it) => it.ip_address), wanted.filter((it) => !it.ip_address)];
  return named.every(claim("ip_address")) && unnamed.every(claim("subnet_id"));
}

export const portKind = (neutron: Neutron): Kind => ({
  singular: "port",
  title: "Port",
  createOnly: ["network_id", "mac_address", "tags"],
  writable: [
    "name",
    "admin_state_up",
    "device_id",
    "device_owner",
    "fixed_ips",
    "allowed_address_pairs",
    "port_security_enabled",
    "security_groups",
    "dns_name",
    "binding:vnic_type",
    "binding:host_id",
  ],
  readOnly: ["status"],
  indexed: ["device_id", "network_id"],
  filters: {
    fixed_ips: hasFixedIP,
    security_groups: (port, ids) => ids.some((id) => port.security_groups.includes(id)),
  },
  create({ tags = [], ...fields }, caller, id) {
    checkPolicy(fields, caller);
    const { "binding:vnic_type": vnicType = "normal" } = fields;
    if (!VNIC_TYPES.includes(vnicType))
      throw malformed(`Invalid input for binding:vnic_type. Reason: ${vnicType} is not in valid_values.`);
    const network = neutron.networks.get(fields.network_id, caller);
    if (!caller.admin && !network.shared && network.project_id !== caller.projectID) throw disallowed("create_port");
    const port = {
      id,
      name: "",
      admin_state_up: true,
      status: "DOWN",
      mac_address: newMAC(),
      device_id: "",
      device_owner: "",
      dns_name: "",
      port_security_enabled: network.port_security_enabled,
      "binding:vnic_type": "normal",
      tags: neutron.world.settings.extensions.includes("tag-ports-during-bulk-creation") ? tags : [],
      ...fields,
    };
    const checked = {
      allowed_address_pairs: addressPairs(port),
      security_groups: groupsOfPort(neutron, undefined, port, caller),
    };
    return { ...port, ...checked, fixed_ips: neutron.ipam.assign(network, fields.fixed_ips) };
  },
  update(port, fields, caller) {
    checkPolicy(fields, caller);
    const after = { ...port, security_groups: undefined, ...fields };
    const changes = {
      ...fields,
      allowed_address_pairs: addressPairs(after),
      security_groups: groupsOfPort(neutron, port, after, caller),
    };
    if (!fields.fixed_ips) return changes;
    const network = neutron.networks.items.get(port.network_id);
    if (!caller.admin && network.project_id !== caller.projectID) throw disallowed("update_port:fixed_ips");
    return { ...changes, fixed_ips: neutron.ipam.assign(network, fields.fixed_ips, port.fixed_ips) };
  },
  isIdle: keepsFixedIPs,
  // A server's port is not protected, and a floating IP outlives its port.
  remove({ id, device_id, device_owner, fixed_ips }) {
    if (neutron.routers.items.has(device_id)) {
      const message = `Port ${id} cannot be deleted directly via the port API: has device owner ${device_owner}.`;
      throw neutronError(409, "ServicePortInUse", message);
    }
    for (const floating of neutron.floatingIPs.where("port_id", id)) neutron.floatingIPs.change(floating, UNASSOCIATED);
    neutron.ipam.release(fixed_ips);
  },
});

/** When one entry fails no port is made, but after a conflict the addresses taken so far are lost for good. */
export function createPorts(neutron: Neutron, entries, caller) {
  neutron.quotas.admit(neutron.ports, caller, entries.length);
  const made = [];
  try {
    for (const fields of entries) made.push(neutron.ports.create(fields, caller));
    return made;
  } catch (error) {
    for (const port of made) {
      neutron.ports.remove(port);
      if (error.reply?.status === 409) neutron.ipam.take(port.fixed_ips);
    }
    throw error;
  }
}

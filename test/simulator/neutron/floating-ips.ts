import { familyOf } from "../../../pkg/net/address.ts";
import type { Kind } from "./collection.ts";
import { badRequest, disallowed, neutronError } from "./errors.ts";
import type { Neutron } from "./neutron.ts";
import { routerBetween } from "./routers.ts";

export const UNASSOCIATED = { port_id: null, fixed_ip_address: null, router_id: null };

function fixedIPOf(port, wanted?: string) {
  const choices = port.fixed_ips.filter(
    ({ ip_address }) => familyOf(ip_address) === "IPv4" && (!wanted || ip_address === wanted),
  );
  if (choices.length === 1) return choices[0];
  if (wanted) throw badRequest("floatingip", `Port ${port.id} does not have fixed ip ${wanted}`);
  throw badRequest(
    "floatingip",
    choices.length === 0
      ? `Cannot add floating IP to port ${port.id} that has no fixed IPv4 addresses`
      : `Port ${port.id} has multiple fixed IPv4 addresses.  Must provide a specific IPv4 address when assigning a floating IP`,
  );
}

/** Nothing checks where the floating IP points now: it is taken from its port without a word. */
function association(neutron: Neutron, { id, floating_network_id }, fields, caller) {
  if (!fields.port_id) return UNASSOCIATED;
  const port = neutron.ports.get(fields.port_id, caller);
  const { subnet_id, ip_address } = fixedIPOf(port, fields.fixed_ip_address);
  const router = routerBetween(neutron, subnet_id, floating_network_id);
  if (!router) {
    const message = `External network ${floating_network_id} is not reachable from subnet ${subnet_id}.  Therefore, cannot associate Port ${port.id} with a Floating IP.`;
    throw neutronError(404, "ExternalGatewayForFloatingIPNotFound", message);
  }
  if (neutron.floatingIPs.where("port_id", port.id).some((it) => it.id !== id && it.fixed_ip_address === ip_address)) {
    const message = `Cannot associate floating IP ${id} with port ${port.id} using fixed IP ${ip_address}, as that fixed IP already has a floating IP on external network ${floating_network_id}.`;
    throw neutronError(409, "FloatingIPPortAlreadyAssociated", message);
  }
  neutron.associatedAt.set(id, neutron.world.now());
  return { port_id: port.id, fixed_ip_address: ip_address, router_id: router.id };
}

export function floatingIPKind(neutron: Neutron): Kind {
  const allocations = new Map();
  return {
    singular: "floatingip",
    title: "Floating IP",
    createOnly: ["floating_network_id", "floating_ip_address", "subnet_id"],
    writable: ["port_id", "fixed_ip_address"],
    readOnly: ["status", "router_id"],
    indexed: ["port_id"],
    create(fields, caller, id) {
      const { floating_network_id, floating_ip_address: ip_address, subnet_id } = fields;
      if (ip_address && !caller.admin) throw disallowed("create_floatingip:floating_ip_address");
      const network = neutron.networks.get(floating_network_id, caller);
      if (!network["router:external"]) {
        throw badRequest("floatingip", `Network ${network.id} is not a valid external network`);
      }
      const target = association(neutron, { id, floating_network_id }, fields, caller);
      const held = neutron.ipam.assign(network, ip_address || subnet_id ? [{ ip_address, subnet_id }] : undefined);
      allocations.set(id, held);
      return { floating_network_id, floating_ip_address: held[0].ip_address, status: "DOWN", ...target };
    },
    // An empty update disassociates; one of only the description does not.
    update: (floating, fields, caller) =>
      "port_id" in fields || Object.keys(fields).length === 0 ? association(neutron, floating, fields, caller) : {},
    remove({ id }) {
      neutron.ipam.release(allocations.get(id));
      allocations.delete(id);
      neutron.associatedAt.delete(id);
    },
  };
}

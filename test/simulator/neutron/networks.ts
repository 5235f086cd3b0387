import type { Kind } from "./collection.ts";
import { disallowed, neutronError } from "./errors.ts";
import type { Neutron } from "./neutron.ts";
import { defaultGroup } from "./security-groups.ts";

export const networkKind = (neutron: Neutron): Kind => ({
  singular: "network",
  title: "Network",
  createOnly: ["router:external", "shared"],
  writable: ["name", "admin_state_up", "port_security_enabled", "mtu"],
  readOnly: ["status"],
  isPublic: (network) => network.shared || network["router:external"],
  create(fields, caller) {
    if (!caller.admin && (fields.shared || fields["router:external"])) throw disallowed("create_network");
    return {
      name: "",
      admin_state_up: true,
      status: "ACTIVE",
      mtu: 1500,
      shared: false,
      "router:external": false,
      port_security_enabled: true,
      subnets: [],
      ...fields,
    };
  },
  created: (_, caller) => defaultGroup(neutron, caller),
  remove({ id }) {
    if (neutron.ports.where("network_id", id).length > 0) {
      const message = `Unable to complete operation on network ${id}. There are one or more ports still in use on the network.`;
      throw neutronError(409, "NetworkInUse", message);
    }
    for (const subnet of neutron.subnets.where("network_id", id)) neutron.subnets.remove(subnet);
  },
});

import { ok, type Routes } from "../http.ts";
import type { Kind } from "./collection.ts";
import { badRequest, neutronError } from "./errors.ts";
import { checkedRoutes, leadsInto } from "./extra-routes.ts";
import type { Neutron } from "./neutron.ts";

const interfaceOn = (neutron: Neutron, router, subnetID: string) =>
  neutron.ports.where("device_id", router.id).find((port) => port.fixed_ips[0].subnet_id === subnetID);

/** The router that joins a subnet to an external network, if there is one. */
export const routerBetween = (neutron: Neutron, subnetID: string, externalNetworkID: string) =>
  [...neutron.routers.items.values()].find(
    (router) =>
      router.external_gateway_info?.network_id === externalNetworkID && interfaceOn(neutron, router, subnetID),
  );

export const routerKind = (neutron: Neutron): Kind => ({
  singular: "router",
  title: "Router",
  createOnly: ["external_gateway_info"],
  writable: ["name", "admin_state_up", "routes"],
  readOnly: ["status"],
  create({ external_gateway_info: gateway, ...fields }, caller) {
    const network = gateway && neutron.networks.get(gateway.network_id, caller);
    const info = network ? { ...gateway, enable_snat: true, external_fixed_ips: neutron.ipam.assign(network) } : null;
    return { name: "", admin_state_up: true, status: "ACTIVE", routes: [], external_gateway_info: info, ...fields };
  },
  update: (router, fields) =>
    "routes" in fields ? { ...fields, routes: checkedRoutes(neutron, router, fields.routes ?? []) } : fields,
  remove({ id, external_gateway_info }) {
    if (neutron.ports.where("device_id", id).length > 0) {
      throw neutronError(409, "RouterInUse", `Router ${id} still has ports`);
    }
    neutron.ipam.release(external_gateway_info?.external_fixed_ips ?? []);
  },
});

export const routerInterfaceRoutes = (neutron: Neutron): Routes => ({
  "PUT /v2.0/routers/:id/add_router_interface": ({ caller, body }, id) => {
    const router = neutron.routers.get(id, caller);
    const { id: subnet_id, network_id, gateway_ip } = neutron.subnets.get(body.subnet_id, caller);
    if (interfaceOn(neutron, router, subnet_id)) {
      throw badRequest("router", `Router already has a port on subnet ${subnet_id}`);
    }
    const fixed_ips = [{ subnet_id, ip_address: gateway_ip }];
    const fields = { network_id, fixed_ips, device_id: id, device_owner: "network:router_interface" };
    return ok({ id, subnet_id, network_id, port_id: neutron.ports.create(fields, caller).id });
  },
  "PUT /v2.0/routers/:id/remove_router_interface": ({ caller, body }, id) => {
    const router = neutron.routers.get(id, caller);
    const port = body.port_id ? neutron.ports.get(body.port_id, caller) : interfaceOn(neutron, router, body.subnet_id);
    if (port?.device_id !== id) {
      throw neutronError(404, "RouterInterfaceNotFoundForSubnet", `Router ${id} has no interface on that subnet`);
    }
    if (router.routes.some((route) => leadsInto(neutron, port, route))) {
      throw neutronError(
        409,
        "RouterInterfaceInUseByRoute",
        `Router interface on ${id} is required by one or more routes.`,
      );
    }
    neutron.ports.remove(neutron.ports.change(port, { device_id: "" }));
    return ok({ id, subnet_id: port.fixed_ips[0].subnet_id, port_id: port.id });
  },
});

import { ok, type Routes } from "../http.ts";
import { novaError } from "./errors.ts";
import type { Nova } from "./nova.ts";
import { vmState } from "./view.ts";

const needsFunction = (port) => port["binding:vnic_type"] !== "normal";

export function interfaceRoutes(nova: Nova): Routes {
  const { ports } = nova.neutron;

  function idleServer(id: string, caller, action: string) {
    const server = nova.get(id, caller);
    if (server.locked) throw novaError(409, `Instance ${id} is locked`);
    const task = nova.taskState(server);
    if (!task && ["ACTIVE", "SHUTOFF"].includes(server.status)) return server;
    const state = task ? `task_state ${task}` : `vm_state ${vmState(server)}`;
    throw novaError(409, `Cannot '${action}' instance ${id} while it is in ${state}`);
  }

  /** As in the lab, the hosts have no whole physical function to give. */
  function claimFunction({ id, zone }, port) {
    const used = [...ports.items.values()].filter((it) => it.device_owner === `compute:${zone}` && needsFunction(it));
    if (port["binding:vnic_type"] !== "direct-physical" && used.length < nova.world.settings.virtualFunctions) return;
    throw novaError(400, `Failed to claim PCI device for ${id} during interface attach`);
  }

  return {
    "POST /v2.1/servers/:id/os-interface": ({ caller, body: { interfaceAttachment } }, id) => {
      const server = idleServer(id, caller, "attach_interface");
      const { port_id } = interfaceAttachment;
      const port = ports.items.get(port_id);
      if (!port || !ports.visible(port, caller)) throw novaError(404, `Port id ${port_id} could not be found.`);
      if (port.device_id) throw novaError(409, `Port ${port_id} is still in use.`);
      if (needsFunction(port)) claimFunction(server, port);
      nova.attach(server, port);
      const { network_id: net_id, mac_address: mac_addr, status: port_state, fixed_ips } = port;
      return ok({ interfaceAttachment: { port_id, net_id, mac_addr, port_state, fixed_ips } });
    },
    // The host looks for the port only later, so one that the server does not have is accepted too.
    "DELETE /v2.1/servers/:id/os-interface/:port": ({ caller }, id, portID) => {
      const server = idleServer(id, caller, "detach_interface");
      const port = ports.items.get(portID);
      if (port?.device_id === id) nova.detach(server, port);
      return { status: 202 };
    },
  };
}

import { randomUUID } from "node:crypto";
import { Refusal } from "../http.ts";
import type { Neutron } from "../neutron/neutron.ts";
import { invalid, octaviaError } from "./errors.ts";
import { usesAmphorae } from "./providers.ts";

function visible(collection, id: string, caller) {
  const item = collection.items.get(id);
  if (item && collection.visible(item, caller)) return item;
  throw octaviaError(400, `${collection.kind.title} ${id} not found.`);
}

function subnetOf(neutron: Neutron, { vip_subnet_id, vip_network_id, vip_address }, port, caller) {
  if (vip_subnet_id) return visible(neutron.subnets, vip_subnet_id, caller);
  if (port) {
    const choices = port.fixed_ips.filter(({ ip_address }) => !vip_address || ip_address === vip_address);
    if (choices.length === 1) return visible(neutron.subnets, choices[0].subnet_id, caller);
    throw invalid("VIP port's subnet could not be determined. Please specify either a VIP subnet or address.");
  }
  if (!vip_network_id) throw invalid("VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.");
  const subnets = visible(neutron.networks, vip_network_id, caller).subnets.map((id) => neutron.subnets.items.get(id));
  const [subnet] = subnets
    .filter(({ id }) => !vip_address || neutron.ipam.pools.get(id).holds(vip_address))
    .sort((a, b) => a.ip_version - b.ip_version);
  if (!subnet) throw invalid("Supplied network does not contain a subnet.");
  return subnet;
}

function createPort(neutron: Neutron, { id, provider }, network_id: string, fixed_ips, caller) {
  const names =
    provider === "ovn" ? { name: `ovn-lb-vip-${id}` } : { name: `octavia-lb-${id}`, device_owner: "Octavia" };
  try {
    const fields = { ...names, device_id: `lb-${id}`, admin_state_up: false, network_id, fixed_ips };
    return neutron.ports.create(fields, caller);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw octaviaError(500, `Provider '${provider}' reports error: ${error.reply.body.NeutronError.message}`);
  }
}

/** What a load balancer holds in Neutron: its port, and with amphorae one more address and a security group. */
export class Vip {
  /** As the load balancer shows them. */
  readonly attributes;
  readonly #neutron: Neutron;
  readonly #port;
  readonly #borrowed: boolean;
  readonly #amphorae: boolean;
  #amphoraAddresses = [];

  constructor(neutron: Neutron, balancer, caller) {
    const { vip_port_id, vip_network_id, vip_address, additional_vips } = balancer;
    const given = vip_port_id && visible(neutron.ports, vip_port_id, caller);
    const { id: subnet_id, network_id } = subnetOf(neutron, balancer, given, caller);
    if (vip_network_id && vip_network_id !== network_id) throw octaviaError(400, `Subnet ${subnet_id} not found.`);
    const extra = additional_vips ?? [];
    if (extra.some((vip) => visible(neutron.subnets, vip.subnet_id, caller).network_id !== network_id)) {
      throw invalid("All VIP subnets must belong to the same network.");
    }
    const requests = [{ subnet_id, ip_address: vip_address }, ...extra];
    this.#neutron = neutron;
    this.#borrowed = Boolean(given);
    this.#amphorae = usesAmphorae(balancer.provider);
    this.#port = given || createPort(neutron, balancer, network_id, requests, caller);
    const [first, ...others] = requests.map((vip) => this.#port.fixed_ips.find((ip) => ip.subnet_id === vip.subnet_id));
    if (!first || others.includes(undefined)) throw invalid("The VIP port has no address on the VIP subnet.");
    this.attributes = {
      vip_address: first.ip_address,
      vip_port_id: this.#port.id,
      vip_subnet_id: subnet_id,
      vip_network_id: network_id,
      additional_vips: others,
    };
  }

  /** False if the subnet has no address left for the amphora. */
  plug() {
    const { ipam, networks, ports } = this.#neutron;
    if (!this.#amphorae) return true;
    const { vip_network_id, vip_subnet_id: subnet_id } = this.attributes;
    if (!ipam.pools.get(subnet_id)?.pick([])) return false;
    this.#amphoraAddresses = ipam.assign(networks.items.get(vip_network_id), [{ subnet_id }]);
    // The group is in Octavia's own project, where the port's owner cannot see it.
    if (ports.items.has(this.#port.id)) ports.change(this.#port, { security_groups: [randomUUID()] });
    return true;
  }

  release() {
    const { ipam, ports } = this.#neutron;
    ipam.release(this.#amphoraAddresses);
    if (!ports.items.has(this.#port.id)) return;
    if (!this.#borrowed) ports.remove(this.#port);
    else if (this.#amphorae) ports.change(this.#port, { security_groups: [] });
  }
}

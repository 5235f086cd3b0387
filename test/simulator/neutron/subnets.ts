import { canonicalCIDR } from "../../../pkg/net/address.ts";
import { AddressPool } from "./address-pool.ts";
import type { Kind } from "./collection.ts";
import { malformed, neutronError } from "./errors.ts";
import type { Neutron } from "./neutron.ts";

export const subnetKind = (neutron: Neutron): Kind => ({
  singular: "subnet",
  title: "Subnet",
  createOnly: ["network_id", "cidr", "ip_version", "allocation_pools", "ipv6_address_mode", "ipv6_ra_mode"],
  writable: ["name", "enable_dhcp", "dns_nameservers", "host_routes"],
  readOnly: ["gateway_ip"],
  indexed: ["network_id"],
  // An external network shows its subnets' ids, but not the subnets.
  isPublic: (subnet) => neutron.networks.items.get(subnet.network_id).shared,
  create(fields, caller, id) {
    const network = neutron.networks.get(fields.network_id, caller);
    const cidr = canonicalCIDR(fields.cidr);
    if (!cidr) throw malformed(`Invalid input for cidr. Reason: '${fields.cidr}' is not a valid IP subnet.`);
    const pool = new AddressPool(cidr, fields.allocation_pools);
    neutron.ipam.pools.set(id, pool);
    neutron.networks.change(network, { subnets: [...network.subnets, id] });
    return {
      name: "",
      enable_dhcp: true,
      ipv6_address_mode: null,
      ipv6_ra_mode: null,
      dns_nameservers: [],
      host_routes: [],
      ...fields,
      cidr,
      gateway_ip: pool.gateway,
      allocation_pools: pool.ranges,
    };
  },
  remove({ id, network_id }) {
    if (
      neutron.ports.where("network_id", network_id).some((port) => port.fixed_ips.some((ip) => ip.subnet_id === id))
    ) {
      const message = `Unable to complete operation on subnet ${id}: One or more ports have an IP allocation from this subnet.`;
      throw neutronError(409, "SubnetInUse", message);
    }
    const network = neutron.networks.items.get(network_id);
    neutron.networks.change(network, { subnets: network.subnets.filter((each) => each !== id) });
    neutron.ipam.pools.delete(id);
  },
});

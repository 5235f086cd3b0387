import { canonicalAddress } from "../../../pkg/net/address.ts";
import type { AddressPool } from "./address-pool.ts";
import { invalidInput, malformed, neutronError } from "./errors.ts";

/** Gives ports their fixed addresses. */
export class Ipam {
  /** By subnet id. */
  readonly pools = new Map<string, AddressPool>();
  readonly #subnets;

  constructor(subnets) {
    this.#subnets = subnets;
  }

  /**
   * Replaces `held` with what `requests` asks for, or changes nothing. No requests mean one address of each family.
   * The result is sorted as text, so position does not tell which address came first.
   */
  assign(network, requests, held = []) {
    const subnets = network.subnets.map((id) => this.#subnets.items.get(id));
    const chosen = [];
    const draw = (choices) => {
      for (const { id } of choices) {
        const reserved = chosen.map((ip) => ip.ip_address);
        const kept = held.find((ip) => ip.subnet_id === id && !reserved.includes(ip.ip_address));
        const address = kept?.ip_address ?? this.pools.get(id).pick(reserved);
        if (address) return chosen.push({ subnet_id: id, ip_address: address });
      }
      throw neutronError(409, "IpAddressGenerationFailure", `No more IP addresses available on network ${network.id}.`);
    };
    if (requests) {
      for (const request of requests.filter((each) => each.ip_address)) {
        chosen.push(this.#exact(network, request, held, chosen));
      }
      for (const { subnet_id } of requests.filter((each) => !each.ip_address)) draw([this.#subnet(network, subnet_id)]);
    } else {
      const families = [4, 6].map((version) => subnets.filter((subnet) => subnet.ip_version === version));
      for (const family of families) if (family.length > 0) draw(family);
    }
    this.release(held);
    this.take(chosen);
    return chosen.sort((a, b) => (a.ip_address < b.ip_address ? -1 : 1));
  }

  take(fixedIPs) {
    for (const ip of fixedIPs) this.pools.get(ip.subnet_id).taken.add(ip.ip_address);
  }

  release(fixedIPs) {
    for (const ip of fixedIPs) this.pools.get(ip.subnet_id).taken.delete(ip.ip_address);
  }

  #subnet(network, id: string) {
    const subnet = this.#subnets.get(id, { admin: true });
    if (subnet.network_id === network.id) return subnet;
    throw invalidInput(
      `Failed to create port on network ${network.id}, because fixed_ips included invalid subnet ${id}`,
    );
  }

  #exact(network, request, held, chosen) {
    const address = canonicalAddress(request.ip_address);
    if (!address) {
      throw malformed(`Invalid input for fixed_ips. Reason: '${request.ip_address}' is not a valid IP address.`);
    }
    const choices = request.subnet_id ? [this.#subnet(network, request.subnet_id).id] : network.subnets;
    const subnetID = choices.find((id) => this.pools.get(id).holds(address));
    if (!subnetID) {
      const [type, place] = request.subnet_id
        ? ["InvalidIpForSubnet", "the specified subnet"]
        : ["InvalidIpForNetwork", "any of the subnets on the specified network"];
      throw neutronError(400, type, `IP address ${address} is not a valid IP for ${place}.`);
    }
    const among = (list) => list.some((ip) => ip.ip_address === address);
    if (among(chosen) || (this.pools.get(subnetID).taken.has(address) && !among(held))) {
      throw neutronError(
        409,
        "IpAddressAlreadyAllocated",
        `IP address ${address} already allocated in subnet ${subnetID}`,
      );
    }
    return { subnet_id: subnetID, ip_address: address };
  }
}

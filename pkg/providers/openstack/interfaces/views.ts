import { LRUCache } from "lru-cache";
import type { InterfacePort, PortAddress } from "../../../cloudprovider/interfaces.ts";
import type { Cluster, ProviderContext } from "../../../cloudprovider/provider.ts";
import { canonicalAddress, familyOf } from "../../../net/address.ts";
import type { Neutron, Port, Subnet } from "../../../openstack/neutron.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { claimOn } from "./marks.ts";
import { hasPortSecurity } from "./placements.ts";

const MAX_SUBNETS = 10_000;
const MAX_SHARED_READS = 100;
const SHARED_FOR_MS = 10_000;

/** What holds a port. A trunk's subport may have no `device_id`. */
export function holderOf({ device_id, device_owner }: Port): { kind: "server" | "other"; id: string } | undefined {
  if (device_owner.startsWith("trunk:") || (device_id && device_owner.startsWith("network:"))) {
    return { kind: "other", id: `${device_owner} ${device_id}`.trim() };
  }
  return device_id ? { kind: "server", id: device_id } : undefined;
}

/** Shows Neutron's ports as the controller knows them. */
export class PortViews {
  /** By the subnets' IDs. Ports that are made side by side share one read of their subnet. */
  readonly #reads: LRUCache<string, Snapshot<readonly Subnet[]>, string[]>;
  readonly #cluster: Cluster;
  readonly #providerID: (serverID: string) => string;
  readonly #known = new LRUCache<string, Subnet | "hidden">({ max: MAX_SUBNETS });

  constructor(
    { subnets }: Neutron,
    { cluster, clock }: Pick<ProviderContext, "cluster" | "clock">,
    providerID: (serverID: string) => string,
  ) {
    this.#reads = new LRUCache({
      max: MAX_SHARED_READS,
      memoMethod: (_key, _stale, { context: id }) => new Snapshot(clock, (signal) => subnets.list({ id }, signal)),
    });
    this.#cluster = cluster;
    this.#providerID = providerID;
  }

  async one(port: Port, signal: AbortSignal): Promise<InterfacePort> {
    await this.#learn([port], "new", signal);
    return this.#view(port);
  }

  /** In order of ID. Reading `all` of their subnets again finds a gateway that has changed. */
  async many(ports: readonly Port[], subnets: "new" | "all", signal: AbortSignal): Promise<InterfacePort[]> {
    await this.#learn(ports, subnets, signal);
    return ports.map((port) => this.#view(port)).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  async #learn(ports: readonly Port[], which: "new" | "all", signal: AbortSignal): Promise<void> {
    const used = new Set(ports.flatMap((port) => port.fixed_ips).map(({ subnet_id }) => subnet_id));
    const id = [...used].filter((each) => which === "all" || !this.#known.has(each)).sort();
    if (id.length === 0) return;
    const subnets = await this.#reads.memo(id.join(), { context: id }).get(which === "all" ? 0 : SHARED_FOR_MS, signal);
    const found = new Map(subnets.map((subnet) => [subnet.id, subnet]));
    for (const each of id) this.#known.set(each, found.get(each) ?? "hidden");
  }

  #view(port: Port): InterfacePort {
    const claim = claimOn(this.#cluster, port);
    const holder = holderOf(port);
    return {
      id: port.id,
      mac: port.mac_address.toLowerCase(),
      networkID: port.network_id,
      addresses: port.fixed_ips.map((ip) => this.#address(ip)),
      vnicType: port["binding:vnic_type"] || "normal",
      portSecurity: hasPortSecurity(port),
      securityGroupIDs: [...port.security_groups].sort(),
      tags: port.tags,
      // A port of unknown age must never pass for an old one.
      createdAt: Date.parse(port.created_at) || Infinity,
      attachedTo: holder?.kind === "server" ? this.#providerID(holder.id) : holder?.id,
      mark:
        claim.kind === "own" ? { kind: "own", providerID: this.#providerID(claim.serverID), slot: claim.slot } : claim,
    };
  }

  /** An external network hides its subnets from members. An address on one stands alone, with no gateway. */
  #address({ subnet_id: subnetID, ip_address }: Port["fixed_ips"][number]): PortAddress {
    const address = canonicalAddress(ip_address) ?? ip_address;
    const subnet = this.#known.get(subnetID) ?? "hidden";
    if (subnet === "hidden") return { address, subnetID, prefixLength: familyOf(address) === "IPv6" ? 128 : 32 };
    const prefixLength = Number(subnet.cidr.split("/")[1]);
    return { address, subnetID, prefixLength, gateway: canonicalAddress(subnet.gateway_ip) };
  }
}

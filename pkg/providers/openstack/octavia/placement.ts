import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { IPFamily } from "../../../cloudprovider/l3ports.ts";
import { familyOf } from "../../../net/address.ts";
import type { Subnet } from "../../../openstack/neutron.ts";
import type { LoadBalancerBody } from "../../../openstack/octavia-shapes.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { annotations } from "./model/annotations.ts";
import { memberAddress, selectedNodes } from "./model/members.ts";
import type { Request } from "./model/types.ts";
import type { Parts } from "./parts.ts";

/** Services that are created together share their look-ups. */
const RECENT_MS = 10_000;

export type VIPFields = Pick<
  LoadBalancerBody,
  "vip_subnet_id" | "vip_network_id" | "vip_port_id" | "vip_address" | "additional_vips"
>;

const refused = (message: string): RefusedError => new RefusedError("InvalidPlacement", message);

/** Chooses the subnets of a load balancer's addresses and of its members. */
export class Placement {
  readonly #parts: Parts;
  readonly #subnets: Snapshot<readonly Subnet[]>;
  #detected: { readonly address: string; readonly subnet: Snapshot<string | undefined> } | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#subnets = new Snapshot(parts.clock, (signal) => parts.cloud.neutron.subnets.list({}, signal));
  }

  /** Where a new load balancer's addresses go. */
  async vip(request: Request, signal: AbortSignal): Promise<VIPFields> {
    const { service, settings, features } = request;
    const [first = "IPv4", other] = service.families;
    const second = features.additionalVIPs ? other : undefined;
    const { portID, networkID } = settings.vip;
    if (portID !== undefined) return this.#onPort(portID, first, second, signal);

    const vip_address = settings.internal || first === "IPv6" ? settings.requestedAddress : undefined;
    const subnetID = settings.vip.subnetID ?? (networkID ? undefined : await this.#detect(request, first, signal));
    // Octavia itself picks an IPv4 subnet, and knows which has room.
    if (subnetID === undefined && first === "IPv4" && !second) return { vip_network_id: networkID, vip_address };
    const subnets = await this.#subnets.get(RECENT_MS, signal);
    const given = subnets.find(({ id }) => id === subnetID);
    if (subnetID !== undefined && !given) {
      throw refused(`there is no subnet ${subnetID}; correct ${annotations.subnetID.name}, or subnet-id in cloud.conf`);
    }
    const network = given?.network_id ?? networkID;
    const primary = ofFamily(subnets, given, network, first);
    if (!primary) throw refused(`the network ${network} has no ${first} subnet; add one, or change spec.ipFamilies`);
    const secondary = second && ofFamily(subnets, given, network, second);
    const additional_vips = secondary && [{ subnet_id: secondary.id }];
    return { vip_subnet_id: primary.id, vip_network_id: networkID, vip_address, additional_vips };
  }

  /** The configured one, or for a Service of the other family its neighbour on the same network. */
  async memberSubnet(
    { service, settings: { memberSubnetID } }: Request,
    vipSubnetID: string | undefined,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    if (memberSubnetID === undefined || memberSubnetID === vipSubnetID) return vipSubnetID;
    const subnets = await this.#subnets.get(Infinity, signal);
    const given = subnets.find(({ id }) => id === memberSubnetID);
    return ofFamily(subnets, given, given?.network_id, service.families[0] ?? "IPv4")?.id ?? memberSubnetID;
  }

  async #onPort(id: string, first: IPFamily, second: IPFamily | undefined, signal: AbortSignal): Promise<VIPFields> {
    const port = await this.#parts.cloud.neutron.ports.get(id, signal);
    const [primary, secondary] = [first, second].map((family) =>
      port?.fixed_ips.find(({ ip_address }) => familyOf(ip_address) === family),
    );
    if (!primary) {
      const fault = port ? `that port has no ${first} address` : "there is no such port";
      throw refused(`annotation ${annotations.portID.name} is "${id}", and ${fault}; correct or remove it`);
    }
    return { vip_port_id: id, vip_subnet_id: primary.subnet_id, additional_vips: secondary && [secondary] };
  }

  /** The subnet of the first Node's address. */
  async #detect({ settings }: Request, family: IPFamily, signal: AbortSignal): Promise<string> {
    const { host, cloud, clock } = this.#parts;
    const fix = `set ${annotations.subnetID.name}, or subnet-id in cloud.conf`;
    const node = selectedNodes(settings, host.nodes()).find((one) => memberAddress(one, family));
    const address = node && memberAddress(node, family);
    if (!address) throw refused(`no Node has an ${family} address to take the subnet from; ${fix}`);
    if (this.#detected?.address !== address) {
      const subnet = new Snapshot(clock, async (reading) => {
        const ports = await cloud.neutron.ports.list({ fixed_ips: `ip_address=${address}` }, reading);
        // Other networks may use the same addresses.
        const own = ports.find(({ device_id }) => device_id !== "" && node.providerID?.endsWith(`/${device_id}`));
        const port = own ?? (ports.length === 1 ? ports[0] : undefined);
        return port?.fixed_ips.find(({ ip_address }) => ip_address === address)?.subnet_id;
      });
      this.#detected = { address, subnet };
    }
    const subnetID = await this.#detected.subnet.get(RECENT_MS, signal);
    if (subnetID === undefined) throw refused(`no port of the Node ${node.name} has its address ${address}; ${fix}`);
    return subnetID;
  }
}

function ofFamily(
  subnets: readonly Subnet[],
  preferred: Subnet | undefined,
  networkID: string | undefined,
  family: IPFamily,
): Subnet | undefined {
  return [...(preferred ? [preferred] : []), ...subnets].find(
    ({ network_id, cidr }) => network_id === networkID && familyOf(cidr) === family,
  );
}

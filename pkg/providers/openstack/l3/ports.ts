import { z } from "zod";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { IPFamily, L3Port, L3Ports, PortRequest } from "../../../cloudprovider/l3ports.ts";
import { canonicalAddress, familyOf } from "../../../net/address.ts";
import { ApiError } from "../../../openstack/errors.ts";
import type { Port, Subnet } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { editAddressPairs, type PairEdit, readAddressPairs } from "../address-pairs.ts";
import { translating } from "../errors.ts";
import { NeutronFloatingIPs } from "./floating.ts";
import type { GatewayMarks } from "./marks.ts";

export type Subnets = Readonly<Record<IPFamily, string | undefined>>;

const NAME_PREFIX = "berth-";
const UNAVAILABLE_ADDRESS = new Set(["IpAddressAlreadyAllocated", "InvalidIpForSubnet", "InvalidInput"]);

const isUUID = (text: string): boolean => z.guid().safeParse(text).success;

/** Gateway addresses as Neutron ports that no server is bound to. */
export class NeutronL3Ports implements L3Ports {
  readonly families: readonly IPFamily[];
  readonly floatingIPs: NeutronFloatingIPs;
  readonly #cloud: OpenStack;
  readonly #marks: GatewayMarks;
  readonly #subnetIDs: Subnets;
  /** Read once, however many addresses are begun together. */
  readonly #subnets: Readonly<Record<IPFamily, Snapshot<Subnet>>>;

  constructor(cloud: OpenStack, marks: GatewayMarks, subnetIDs: Subnets, clock: Clock) {
    this.#cloud = cloud;
    this.#marks = marks;
    this.#subnetIDs = subnetIDs;
    const subnet = (family: IPFamily) => new Snapshot(clock, (signal) => this.#readSubnet(family, signal));
    this.#subnets = { IPv4: subnet("IPv4"), IPv6: subnet("IPv6") };
    this.families = (["IPv4", "IPv6"] as const).filter((family) => subnetIDs[family] !== undefined);
    this.floatingIPs = new NeutronFloatingIPs(cloud, marks);
  }

  realm(signal: AbortSignal): Promise<string> {
    return translating(this.#cloud.projectID(signal));
  }

  async listPorts(known: readonly string[], signal: AbortSignal): Promise<readonly L3Port[]> {
    const { ports } = this.#cloud.neutron;
    const project_id = await this.realm(signal);
    const marked = await translating(ports.list({ project_id, description: this.#marks.descriptions }, signal));
    const listed = new Set(marked.map(({ id }) => id));
    const id = [...new Set(known)].filter((one) => !listed.has(one) && isUUID(one));
    const others = id.length > 0 ? await translating(ports.list({ project_id, id }, signal)) : [];
    return [...marked, ...others].flatMap((port) => this.#view(port) ?? []);
  }

  async findPort(id: string, signal: AbortSignal): Promise<L3Port | undefined> {
    const port = isUUID(id) ? await translating(this.#cloud.neutron.ports.get(id, signal)) : undefined;
    return port && this.#view(port);
  }

  async createPort({ token, family, required, preferred }: PortRequest, signal: AbortSignal): Promise<L3Port> {
    const subnet = await this.#subnets[family].get(Infinity, signal);
    const body = {
      network_id: subnet.network_id,
      name: NAME_PREFIX + token,
      description: this.#marks.description,
      fixed_ips: [{ subnet_id: subnet.id, ip_address: required ?? preferred }],
      port_security_enabled: false,
    };
    try {
      return this.#addressed(await translating(this.#cloud.neutron.ports.create(body, signal)));
    } catch (cause) {
      const unavailable = cause instanceof ApiError && UNAVAILABLE_ADDRESS.has(cause.kind ?? "");
      if (unavailable && required !== undefined) {
        const message = `${required} is taken, or is not in ${subnet.cidr}; ask for a free address of that subnet`;
        throw new RefusedError("AddressUnavailable", message, { cause });
      }
      if (unavailable && preferred !== undefined) return this.createPort({ token, family }, signal);
      throw cause;
    }
  }

  async markPort({ id }: L3Port, signal: AbortSignal): Promise<L3Port> {
    const { ports } = this.#cloud.neutron;
    const port = await translating(ports.get(id, signal));
    if (!port) throw new Error(`the port ${id} is gone`);
    return this.#addressed(await translating(this.#marks.apply(ports, port, "owned", signal)));
  }

  async deletePort({ id }: L3Port, signal: AbortSignal): Promise<void> {
    const { ports } = this.#cloud.neutron;
    const port = await translating(ports.get(id, signal));
    if (!port || this.#marks.ownership(port) !== "owned") return;
    // Neutron would delete it from under the server.
    if (port.device_id !== "") {
      throw new RefusedError("PortInUse", `the port ${id} was attached to ${port.device_id}; detach it to let it go`);
    }
    await translating(ports.delete(id, { revision: port.revision_number }, signal));
  }

  allowAddresses(gatewayPortID: string, edit: PairEdit, signal: AbortSignal): Promise<readonly string[]> {
    return translating(editAddressPairs(this.#cloud.neutron, gatewayPortID, edit, signal));
  }

  allowedAddresses(gatewayPortID: string, signal: AbortSignal): Promise<readonly string[] | undefined> {
    return translating(readAddressPairs(this.#cloud.neutron, gatewayPortID, signal));
  }

  async #readSubnet(family: IPFamily, signal: AbortSignal): Promise<Subnet> {
    const id = this.#subnetIDs[family];
    const subnet = id === undefined ? id : await translating(this.#cloud.neutron.subnets.get(id, signal));
    if (!subnet || familyOf(subnet.cidr) !== family) {
      const fix = `check the id of the gateways' ${family} subnet, and that the credentials are for its project`;
      throw new RefusedError("SubnetNotFound", `Neutron shows no ${family} subnet ${id ?? "for the gateways"}; ${fix}`);
    }
    return subnet;
  }

  #addressed(port: Port): L3Port {
    const view = this.#view(port);
    if (!view) throw new Error(`the port ${port.id} has no address`);
    return view;
  }

  #view(port: Port): L3Port | undefined {
    const { id, name, device_id, fixed_ips } = port;
    // A port can have more addresses than it was made with, and Neutron sorts them as text.
    const chosen =
      fixed_ips.find(({ subnet_id }) => subnet_id === this.#subnetIDs.IPv4) ??
      fixed_ips.find(({ subnet_id }) => subnet_id === this.#subnetIDs.IPv6) ??
      fixed_ips[0];
    const address = canonicalAddress(chosen?.ip_address ?? "");
    if (address === undefined) return undefined;
    const marked = this.#marks.ownership(port);
    const ownership = marked === "kept" || (marked !== "owned" && device_id !== "") ? "foreign" : marked;
    const token = name.startsWith(NAME_PREFIX) ? name.slice(NAME_PREFIX.length) : undefined;
    return { id, address, ownership, partlyMarked: this.#marks.lacksTag(port), token };
  }
}

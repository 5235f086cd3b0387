import { z } from "zod";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { L3Port, L3Ports, PortRequest } from "../../cloudprovider/l3ports.ts";
import type { Cluster } from "../../cloudprovider/provider.ts";
import { ApiError } from "../../openstack/errors.ts";
import type { Port, Subnet } from "../../openstack/neutron.ts";
import type { OpenStack } from "../../openstack/openstack.ts";
import { translating } from "./errors.ts";
import { NeutronFloatingIPs } from "./l3floating.ts";
import { ownerMark } from "./marks.ts";

export interface L3Settings {
  readonly subnetID: string;
  readonly floatingNetworkID?: string | undefined;
}

const isUUID = (text: string): boolean => z.guid().safeParse(text).success;

const NAME_PREFIX = "berth-";
const UNAVAILABLE_ADDRESS = new Set(["IpAddressAlreadyAllocated", "InvalidIpForSubnet", "InvalidInput"]);

/** Gateway addresses as Neutron ports that no server is bound to. */
export class NeutronL3Ports implements L3Ports {
  readonly floatingIPs: NeutronFloatingIPs;
  readonly #cloud: OpenStack;
  readonly #subnetID: string;
  readonly #description: string;
  #subnet: Subnet | undefined;

  constructor(cloud: OpenStack, cluster: Cluster, { subnetID, floatingNetworkID }: L3Settings) {
    const mark = ownerMark(cluster, "gateway");
    this.#cloud = cloud;
    this.#subnetID = subnetID;
    this.#description = `Managed by berth ${mark}`;
    this.floatingIPs = new NeutronFloatingIPs(cloud, { mark, description: this.#description, floatingNetworkID });
  }

  realm(signal: AbortSignal): Promise<string> {
    return translating(this.#cloud.projectID(signal));
  }

  async listPorts(known: readonly string[], signal: AbortSignal): Promise<readonly L3Port[]> {
    const { ports } = this.#cloud.neutron;
    const project_id = await this.realm(signal);
    const marked = await translating(ports.list({ project_id, description: this.#description }, signal));
    const listed = new Set(marked.map(({ id }) => id));
    const id = known.filter((one) => !listed.has(one) && isUUID(one));
    const others = id.length > 0 ? await translating(ports.list({ project_id, id }, signal)) : [];
    return [...marked, ...others.filter(({ device_id }) => device_id === "")].flatMap((port) => this.#view(port) ?? []);
  }

  async createPort({ token, preferred }: PortRequest, signal: AbortSignal): Promise<L3Port> {
    const subnet = await this.#findSubnet(signal);
    const body = {
      network_id: subnet.network_id,
      name: NAME_PREFIX + token,
      description: this.#description,
      fixed_ips: [{ subnet_id: subnet.id, ip_address: preferred }],
      port_security_enabled: false,
    };
    try {
      const created = await translating(this.#cloud.neutron.ports.create(body, signal));
      const port = this.#view(created);
      if (!port) throw new Error(`Neutron gave the port ${created.id} no address`);
      return port;
    } catch (error) {
      const unavailable = error instanceof ApiError && UNAVAILABLE_ADDRESS.has(error.kind ?? "");
      if (preferred !== undefined && unavailable) return this.createPort({ token }, signal);
      throw error;
    }
  }

  async deletePort({ id }: L3Port, signal: AbortSignal): Promise<void> {
    const { ports } = this.#cloud.neutron;
    const port = await translating(ports.get(id, signal));
    if (port?.description !== this.#description) return;
    // Neutron would delete it from under the server.
    if (port.device_id !== "") {
      throw new RefusedError("PortInUse", `the port ${id} was attached to ${port.device_id}; detach it to let it go`);
    }
    await translating(ports.delete(id, { revision: port.revision_number }, signal));
  }

  async #findSubnet(signal: AbortSignal): Promise<Subnet> {
    this.#subnet ??= await translating(this.#cloud.neutron.subnets.get(this.#subnetID, signal));
    if (this.#subnet) return this.#subnet;
    const fix = "check the gateways' subnet id, and that the credentials are for its project";
    throw new RefusedError("SubnetNotFound", `Neutron shows no subnet ${this.#subnetID}; ${fix}`);
  }

  #view({ id, name, description, fixed_ips: [first] }: Port): L3Port | undefined {
    const token = name.startsWith(NAME_PREFIX) ? name.slice(NAME_PREFIX.length) : undefined;
    return first && { id, address: first.ip_address, owned: description === this.#description, token };
  }
}

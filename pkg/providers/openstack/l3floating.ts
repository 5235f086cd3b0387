import { RefusedError } from "../../cloudprovider/errors.ts";
import type { FloatingIP, FloatingIPs, L3Port } from "../../cloudprovider/l3ports.ts";
import type { FloatingIP as NeutronFloatingIP } from "../../openstack/neutron.ts";
import type { OpenStack } from "../../openstack/openstack.ts";
import { translating } from "./errors.ts";

interface Settings {
  readonly mark: string;
  /** Holds the mark. */
  readonly description: string;
  readonly floatingNetworkID: string | undefined;
}

/** The floating IPs in front of the gateways' ports. */
export class NeutronFloatingIPs implements FloatingIPs {
  readonly #cloud: OpenStack;
  readonly #settings: Settings;

  constructor(cloud: OpenStack, settings: Settings) {
    this.#cloud = cloud;
    this.#settings = settings;
  }

  async list(signal: AbortSignal): Promise<readonly FloatingIP[]> {
    const filter = { project_id: await translating(this.#cloud.projectID(signal)) };
    return (await translating(this.#cloud.neutron.floatingIPs.list(filter, signal))).map((one) => this.#view(one));
  }

  async create(port: L3Port, signal: AbortSignal): Promise<FloatingIP> {
    const { description, floatingNetworkID } = this.#settings;
    if (floatingNetworkID === undefined) {
      throw new RefusedError("NoFloatingNetwork", "no floating network is known; set gateway.floatingNetworkID");
    }
    const body = {
      floating_network_id: floatingNetworkID,
      description,
      port_id: port.id,
      fixed_ip_address: port.address,
    };
    return this.#view(await translating(this.#cloud.neutron.floatingIPs.create(body, signal)));
  }

  async attach(floatingIP: FloatingIP, port: L3Port, signal: AbortSignal): Promise<FloatingIP> {
    const current = await this.#unmoved(floatingIP, signal);
    if (!current) throw new Error(`the floating IP ${floatingIP.address} is gone`);
    const body = { port_id: port.id, fixed_ip_address: port.address };
    const revision = current.revision_number;
    return this.#view(
      await translating(this.#cloud.neutron.floatingIPs.update(current.id, body, { revision }, signal)),
    );
  }

  async delete(floatingIP: FloatingIP, signal: AbortSignal): Promise<void> {
    const current = await this.#unmoved(floatingIP, signal);
    if (!current || !this.#view(current).owned) return;
    await translating(
      this.#cloud.neutron.floatingIPs.delete(current.id, { revision: current.revision_number }, signal),
    );
  }

  /** Reads it afresh: Neutron takes a floating IP from whichever port has it, without a word. */
  async #unmoved({ id, address, portID }: FloatingIP, signal: AbortSignal): Promise<NeutronFloatingIP | undefined> {
    const current = await translating(this.#cloud.neutron.floatingIPs.get(id, signal));
    if (!current?.port_id || current.port_id === portID) return current;
    throw new Error(`the floating IP ${address} was moved to the port ${current.port_id}, so it is left there`);
  }

  #view({ id, floating_ip_address, port_id, description }: NeutronFloatingIP): FloatingIP {
    const owned = description.includes(this.#settings.mark);
    return { id, address: floating_ip_address, portID: port_id ?? undefined, owned };
  }
}

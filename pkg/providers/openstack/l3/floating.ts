import { RefusedError } from "../../../cloudprovider/errors.ts";
import {
  type FloatingIP,
  type FloatingIPRequest,
  type FloatingIPs,
  floatingIPUnavailable,
  type L3Port,
} from "../../../cloudprovider/l3ports.ts";
import { ApiError } from "../../../openstack/errors.ts";
import type { FloatingIP as NeutronFloatingIP } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { translating } from "../errors.ts";
import { takeFloatingIP } from "../handover.ts";
import type { GatewayMarks } from "./marks.ts";

/** The floating IPs in front of the gateways' ports. */
export class NeutronFloatingIPs implements FloatingIPs {
  readonly #cloud: OpenStack;
  readonly #marks: GatewayMarks;

  constructor(cloud: OpenStack, marks: GatewayMarks) {
    this.#cloud = cloud;
    this.#marks = marks;
  }

  async list(signal: AbortSignal): Promise<readonly FloatingIP[]> {
    const filter = { project_id: await translating(this.#cloud.projectID(signal)) };
    return (await translating(this.#cloud.neutron.floatingIPs.list(filter, signal))).map((one) => this.#view(one));
  }

  async create({ networkID, port, required }: FloatingIPRequest, signal: AbortSignal): Promise<FloatingIP> {
    if (networkID === undefined) {
      throw new RefusedError("NoFloatingNetwork", "no floating network is known; set gateway.floatingNetworkID");
    }
    const body = {
      floating_network_id: networkID,
      floating_ip_address: required,
      description: this.#marks.description,
      port_id: port?.id,
      fixed_ip_address: port?.address,
    };
    try {
      return this.#view(await translating(this.#cloud.neutron.floatingIPs.create(body, signal)));
    } catch (cause) {
      if (!(cause instanceof ApiError && [400, 403, 404, 409].includes(cause.status))) throw cause;
      if (required !== undefined) throw floatingIPUnavailable(required, { cause });
      if (cause.status !== 400 && cause.kind !== "NetworkNotFound") throw cause;
      const message = `${JSON.stringify(networkID)} gives no floating IP; name an external network by its id (${cause.message})`;
      throw new RefusedError("NoFloatingNetwork", message, { cause });
    }
  }

  async attach(floatingIP: FloatingIP, port: L3Port, signal: AbortSignal): Promise<FloatingIP> {
    const { id, revision_number: revision } = await this.#existing(floatingIP, signal);
    const body = { port_id: port.id, fixed_ip_address: port.address };
    return this.#view(await translating(this.#cloud.neutron.floatingIPs.update(id, body, { revision }, signal)));
  }

  async take(address: string, fromPortID: string, port: L3Port, signal: AbortSignal): Promise<FloatingIP> {
    const { cluster, description } = this.#marks;
    const destination = { portID: port.id, fixedAddress: port.address, description };
    const taking = takeFloatingIP(this.#cloud.neutron, cluster, { address, portID: fromPortID }, destination, signal);
    return this.#view(await translating(taking));
  }

  async mark(floatingIP: FloatingIP, as: "owned" | "kept", signal: AbortSignal): Promise<FloatingIP> {
    const current = await this.#existing(floatingIP, signal);
    return this.#view(await translating(this.#marks.apply(this.#cloud.neutron.floatingIPs, current, as, signal)));
  }

  async delete(floatingIP: FloatingIP, signal: AbortSignal): Promise<void> {
    const current = await this.#unmoved(floatingIP, signal);
    if (!current || this.#marks.ownership(current) !== "owned") return;
    await translating(
      this.#cloud.neutron.floatingIPs.delete(current.id, { revision: current.revision_number }, signal),
    );
  }

  async #existing(floatingIP: FloatingIP, signal: AbortSignal): Promise<NeutronFloatingIP> {
    const current = await this.#unmoved(floatingIP, signal);
    if (!current) throw new Error(`the floating IP ${floatingIP.address} is gone`);
    return current;
  }

  /** Reads it afresh: Neutron takes a floating IP from whichever port has it, without a word. */
  async #unmoved({ id, address, portID }: FloatingIP, signal: AbortSignal): Promise<NeutronFloatingIP | undefined> {
    const current = await translating(this.#cloud.neutron.floatingIPs.get(id, signal));
    if (!current?.port_id || current.port_id === portID) return current;
    throw new Error(`the floating IP ${address} was moved to the port ${current.port_id}, so it is left there`);
  }

  #view(floatingIP: NeutronFloatingIP): FloatingIP {
    return {
      id: floatingIP.id,
      address: floatingIP.floating_ip_address,
      networkID: floatingIP.floating_network_id,
      portID: floatingIP.port_id ?? undefined,
      ownership: this.#marks.ownership(floatingIP),
      partlyMarked: this.#marks.lacksTag(floatingIP),
    };
  }
}

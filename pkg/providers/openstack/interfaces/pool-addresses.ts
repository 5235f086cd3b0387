import ipaddr from "ipaddr.js";
import type { Addresses, AddressPort } from "../../../cloudprovider/addresses.ts";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { InterfacePort } from "../../../cloudprovider/interfaces.ts";
import type { Cluster, ProviderContext } from "../../../cloudprovider/provider.ts";
import { describeError } from "../../../observability/logger.ts";
import { isNotFound } from "../../../openstack/errors.ts";
import type { Port, PortBody } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { translating } from "../errors.ts";
import { claimOn, descriptionFor } from "./marks.ts";
import { hasStatus, notOwned, refusing } from "./own-ports.ts";
import { PortViews } from "./views.ts";

/** Format 1 of a pool's tags. Neutron marks none of a port's addresses as the primary one. */
export const HOST_IP_TAG = "berth-host-ip=";
/** Its value is the revision that it ended. Writing it is what counts, so it is taken off again at once. */
const FENCE_TAG = "berth-fence=";

type Changed = Promise<AddressPort | "outdated">;

const toNumber = (address: string): number =>
  ipaddr.IPv4.parse(address).octets.reduce((sum, octet) => sum * 256 + octet, 0);

const isFenced = (tags: readonly string[]): boolean => tags.some((tag) => tag.startsWith(FENCE_TAG));

function poolView({ id, addresses, tags }: InterfacePort, revision: number | undefined): AddressPort {
  const hostIP = tags.find((tag) => tag.startsWith(HOST_IP_TAG))?.slice(HOST_IP_TAG.length);
  return { id, revision, addresses, hostIP, ...(isFenced(tags) && { halfFenced: true }) };
}

/** Pools of IPv4 addresses as the `fixed_ips` of Neutron ports. */
export class NeutronAddresses implements Addresses {
  readonly #cloud: OpenStack;
  readonly #cluster: Cluster;
  readonly #views: PortViews;

  constructor(cloud: OpenStack, context: Pick<ProviderContext, "cluster" | "clock">) {
    this.#cloud = cloud;
    this.#cluster = context.cluster;
    this.#views = new PortViews(cloud.neutron, context, (serverID) => serverID);
  }

  async get(portID: string, signal: AbortSignal): Promise<AddressPort | undefined> {
    const port = await translating(this.#cloud.neutron.ports.get(portID, signal));
    return port && this.#view(port, signal);
  }

  async list(signal: AbortSignal): Promise<readonly AddressPort[]> {
    const filter = {
      project_id: await translating(this.#cloud.projectID(signal)),
      description: descriptionFor(this.#cluster),
    };
    const ports = await translating(this.#cloud.neutron.ports.list(filter, signal));
    const revisions = new Map(ports.map(({ id, revision_number }) => [id, revision_number]));
    const views = await translating(this.#views.many(ports, "all", signal));
    return views.map((view) => poolView(view, revisions.get(view.id)));
  }

  /** Only administrators may ask Neutron for the figure, but a network's owner sees every port on it. */
  async countFree(subnetID: string, signal: AbortSignal): Promise<number | undefined> {
    const { subnets, ports } = this.#cloud.neutron;
    const subnet = await translating(subnets.get(subnetID, signal));
    if (subnet?.ip_version !== 4) return undefined;
    const ranges = subnet.allocation_pools.map(({ start, end }) => [toNumber(start), toNumber(end)] as const);
    const taken = (await translating(ports.list({ network_id: subnet.network_id }, signal)))
      .flatMap(({ fixed_ips }) => fixed_ips.filter(({ subnet_id }) => subnet_id === subnetID))
      .map(({ ip_address }) => toNumber(ip_address))
      .filter((address) => ranges.some(([first, last]) => first <= address && address <= last));
    return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0) - taken.length;
  }

  /** An entry without an address would claim one that the list leaves out, so every address is named. */
  assign(seen: AddressPort, subnetID: string, count: number, signal: AbortSignal): Changed {
    const further = Array.from({ length: count }, () => ({ subnet_id: subnetID }));
    return this.#change(seen, signal, (port) => this.#replace(port, [...port.fixed_ips, ...further], signal));
  }

  unassign(seen: AddressPort, addresses: readonly string[], signal: AbortSignal): Changed {
    return this.#change(seen, signal, (port) => {
      const kept = port.fixed_ips.filter(({ ip_address }) => !addresses.includes(ip_address));
      return this.#replace(port, kept, signal);
    });
  }

  saveHostIP(seen: AddressPort, address: string, signal: AbortSignal): Changed {
    return this.#change(seen, signal, (port) => this.#tag(port, HOST_IP_TAG, address, signal));
  }

  fence(seen: AddressPort, signal: AbortSignal): Changed {
    return this.#change(seen, signal, async (port) => {
      const fenced = isFenced(port.tags)
        ? port
        : await this.#tag(port, FENCE_TAG, String(port.revision_number), signal);
      return fenced && this.#tag(fenced, FENCE_TAG, undefined, signal);
    });
  }

  async #change(seen: AddressPort, signal: AbortSignal, write: (port: Port) => Promise<Port | undefined>): Changed {
    const port = await translating(this.#cloud.neutron.ports.get(seen.id, signal));
    if (!port || port.revision_number !== seen.revision) return "outdated";
    if (claimOn(this.#cluster, port).kind !== "own") throw notOwned(port.id);
    const written = await refusing(
      "PortRefused",
      write(port).catch((error: unknown) => {
        if (hasStatus(error, 412) || isNotFound(error, "PortNotFound")) return undefined;
        throw error;
      }),
    );
    return written ? this.#view(written, signal) : "outdated";
  }

  async #replace(port: Port, fixed_ips: NonNullable<PortBody["fixed_ips"]>, signal: AbortSignal): Promise<Port> {
    const { id, revision_number: revision } = port;
    const fix = "use podIPs.mode Static";
    if (revision === undefined) {
      throw new RefusedError("PortRefused", `this Neutron has no revision numbers, so a resize is not safe; ${fix}`);
    }
    try {
      return await this.#cloud.neutron.ports.update(id, { fixed_ips }, { revision }, signal);
    } catch (cause) {
      if (!hasStatus(cause, 403)) throw cause;
      const rule = `only the owner of the network ${port.network_id} may change a port's addresses`;
      const message = `${rule}; ${fix}, or a network of this project (${describeError(cause)})`;
      throw new RefusedError("Forbidden", message, { cause });
    }
  }

  /** Without a value it removes the tag. The answer to a tag call does not hold the new revision. */
  async #tag(port: Port, prefix: string, value: string | undefined, signal: AbortSignal): Promise<Port | undefined> {
    const { ports } = this.#cloud.neutron;
    const others = port.tags.filter((tag) => !tag.startsWith(prefix));
    await ports.replaceTags(port.id, value === undefined ? others : [...others, prefix + value], signal);
    return ports.get(port.id, signal);
  }

  async #view(port: Port, signal: AbortSignal): Promise<AddressPort> {
    return poolView(await translating(this.#views.one(port, signal)), port.revision_number);
  }
}

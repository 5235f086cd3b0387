import type { PlanStep } from "../../../../cloudprovider/provider.ts";
import { canonicalAddress } from "../../../../net/address.ts";
import { ApiError, isNotFound } from "../../../../openstack/errors.ts";
import type { Port } from "../../../../openstack/neutron.ts";
import { CachedList } from "../../cached-list.ts";
import { isInterfacePort } from "../../interfaces/marks.ts";
import type { NeutronContext } from "../neutron-context.ts";

export interface Member {
  readonly node: string;
  readonly address: string;
  readonly providerID?: string | undefined;
}

/** A member's port, and the subnet that its address is on. */
export interface Seat {
  readonly member: Member;
  readonly port: Port;
  readonly subnetID: string;
}

const ATTEMPTS = 5;

/** Networks may overlap, so an address tells the port only together with the server or the subnet. */
function seatsOf(members: readonly Member[], memberSubnetID: string | undefined, ports: readonly Port[]) {
  const holders = new Map<string | undefined, Omit<Seat, "member">[]>();
  for (const port of ports) {
    for (const { ip_address, subnet_id: subnetID } of port.fixed_ips) {
      holders.set(ip_address, [...(holders.get(ip_address) ?? []), { port, subnetID }]);
    }
  }
  const seats: Seat[] = [];
  const unseated: Member[] = [];
  for (const member of members) {
    const found = holders.get(canonicalAddress(member.address)) ?? [];
    const seat =
      found.find(({ port }) => port.device_id !== "" && member.providerID?.endsWith(`/${port.device_id}`)) ??
      found.find(({ subnetID }) => subnetID === memberSubnetID);
    if (seat) seats.push({ member, ...seat });
    else unseated.push(member);
  }
  return { seats, unseated };
}

/** The project's ports, and the security groups on them. Secondary interfaces get theirs from their policy alone. */
export class MemberPorts {
  readonly #context: NeutronContext;
  readonly #list: CachedList<Port>;
  /** Addresses that a fresh list had no port for. Only a resync looks for them again. */
  readonly #sought = new Set<string>();

  constructor(context: NeutronContext) {
    const { cloud, clock } = context;
    this.#context = context;
    this.#list = new CachedList(clock, async (signal) => {
      const ports = await cloud.neutron.ports.list({ project_id: await cloud.projectID(signal) }, signal);
      return ports.filter((port) => !isInterfacePort(port));
    });
  }

  /** Makes the next reader list again. */
  expire(): void {
    this.#list.doubt();
  }

  async locate(members: readonly Member[], memberSubnetID: string | undefined, signal: AbortSignal) {
    const known = seatsOf(members, memberSubnetID, await this.#list.all(signal));
    if (known.unseated.every(({ address }) => this.#sought.has(address))) return known;
    const fresh = seatsOf(members, memberSubnetID, await this.#list.refresh(signal));
    for (const { address } of fresh.unseated) this.#sought.add(address);
    return fresh;
  }

  /** The ports that have the group, or the tag that old versions of OCCM set with it. */
  async bearing(groupID: string, signal: AbortSignal): Promise<readonly Port[]> {
    const ports = await this.#list.all(signal);
    return ports.filter(({ security_groups, tags }) => security_groups.includes(groupID) || tags.includes(groupID));
  }

  step(action: "add" | "remove", groupID: string, port: Port, needs: readonly string[] = []): PlanStep {
    return {
      name: `${action} ${groupID} on port ${port.id}`,
      needs,
      locks: [`port/${port.id}`],
      run: (signal) => this.#edit(action, groupID, port.id, signal),
    };
  }

  async #edit(action: "add" | "remove", groupID: string, portID: string, signal: AbortSignal): Promise<void> {
    const { ports } = this.#context.cloud.neutron;
    const known = this.#list.peek(portID);
    for (let attempt = 1; ; attempt++) {
      // Only a revision makes it safe to write from the list.
      const port = attempt === 1 && known?.revision_number !== undefined ? known : await ports.get(portID, signal);
      try {
        if (port) await this.#write(action, groupID, port, signal);
        else this.#list.doubt();
        return;
      } catch (error) {
        const overtaken = (error instanceof ApiError && error.status === 412) || isNotFound(error, "PortNotFound");
        if (!overtaken || attempt === ATTEMPTS) throw error;
      }
    }
  }

  async #write(action: "add" | "remove", groupID: string, port: Port, signal: AbortSignal): Promise<void> {
    const { ports } = this.#context.cloud.neutron;
    const others = port.security_groups.filter((id) => id !== groupID);
    const security_groups = action === "add" ? [...others, groupID] : others;
    const written =
      security_groups.length === port.security_groups.length
        ? port
        : await ports.update(port.id, { security_groups }, { revision: port.revision_number }, signal);
    this.#list.set(written);
    if (action === "add" || !written.tags.includes(groupID)) return;
    const tags = written.tags.filter((tag) => tag !== groupID);
    await ports.replaceTags(port.id, tags, signal);
    this.#list.set({ ...written, tags });
  }
}

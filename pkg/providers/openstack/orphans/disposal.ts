import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import { canonicalAddress } from "../../../net/address.ts";
import { describeError } from "../../../observability/logger.ts";
import type { FloatingIP, Port, SecurityGroup } from "../../../openstack/neutron.ts";
import type { OpenStack } from "../../../openstack/openstack.ts";
import { pause } from "../../../runtime/clock.ts";
import { withDeadline } from "../../../runtime/signals.ts";
import { editAddressPairs } from "../address-pairs.ts";
import { hasStatus } from "../interfaces/own-ports.ts";
import { type Balancer, isPending } from "../octavia/balancers.ts";
import type { NeutronContext } from "../octavia/neutron-context.ts";
import { MemberPorts } from "../octavia/security-groups/member-ports.ts";
import type { Orphan } from "./judge.ts";

export type Result =
  { readonly outcome: "Deleted" } | { readonly outcome: "Skipped" | "Failed"; readonly reason: string };

export interface DisposalContext extends Omit<NeutronContext, "cloud" | "services"> {
  readonly cloud: OpenStack;
  /** The gateways' own ports, whose address pairs may still list a gateway port's address. */
  readonly gatewayPortIDs: readonly string[];
  /** Asks the cluster once more, just before a deletion. */
  mayStillGo(orphan: Orphan, signal: AbortSignal): Promise<boolean>;
  report(orphan: Orphan, result: Result): void;
}

const SIDE_BY_SIDE = 4;
const PATIENCE_MS = 5 * 60_000;
const POLL_MS = 1000;

const DELETED: Result = { outcome: "Deleted" };
const skipped = (reason: string): Result => ({ outcome: "Skipped", reason });
const CHANGED = skipped("it has changed since it was listed");
export const NO_ORPHAN = skipped("it is gone, has changed or is claimed again");

const isUnchanged = <T>(listed: T, now: T | undefined): boolean => now === undefined || isDeepStrictEqual(listed, now);

/** Deletes orphans, each only if it still is what was judged. One that is gone already counts as deleted. */
export class Disposal {
  readonly #context: DisposalContext;
  readonly #members: MemberPorts;
  readonly #deleted = new Set<string>();

  constructor(context: DisposalContext) {
    this.#context = context;
    this.#members = new MemberPorts({ ...context, services: () => [] });
  }

  /** A public address cannot be had back, so it goes only after what it is on has gone. Rejects only if aborted. */
  async dispose(orphans: readonly Orphan[], signal: AbortSignal): Promise<void> {
    const of = (...kinds: Orphan["kind"][]) => orphans.filter(({ kind }) => kinds.includes(kind));
    const stages = [
      { due: of("LoadBalancer", "Listener", "GatewayPort", "InterfacePort", "PoolPort"), width: SIDE_BY_SIDE },
      { due: of("FloatingIP"), width: SIDE_BY_SIDE },
      // They sit on the same few ports, so they take turns.
      { due: of("SecurityGroup"), width: 1 },
    ];
    for (const { due, width } of stages) {
      await pLimit(width).map(due, async (orphan) => {
        const result = await this.#attempt(orphan, signal);
        if (result.outcome === "Deleted") this.#deleted.add(orphan.resource.id);
        this.#context.report(orphan, result);
      });
    }
  }

  async #attempt(orphan: Orphan, signal: AbortSignal): Promise<Result> {
    try {
      signal.throwIfAborted();
      if (orphan.ruling.action !== "Delete") return skipped(orphan.ruling.reason);
      return (await this.#context.mayStillGo(orphan, signal)) ? await this.#delete(orphan, signal) : NO_ORPHAN;
    } catch (error) {
      signal.throwIfAborted();
      return hasStatus(error, 412) ? CHANGED : { outcome: "Failed", reason: describeError(error) };
    }
  }

  #delete(orphan: Orphan, signal: AbortSignal): Promise<Result> {
    switch (orphan.kind) {
      case "LoadBalancer":
        return this.#balancer(orphan.resource, orphan.floatingIPs, signal);
      case "GatewayPort":
        return this.#port(orphan.resource, orphan.floatingIPs, this.#context.gatewayPortIDs, signal);
      case "InterfacePort":
      case "PoolPort":
        return this.#port(orphan.resource, orphan.floatingIPs, [], signal);
      case "FloatingIP":
        return this.#floatingIP(orphan.resource, orphan.holder, signal);
      case "SecurityGroup":
        return this.#group(orphan.resource, orphan.bearers, signal);
      case "Listener":
        throw new Error("a listener is deleted only by hand");
    }
  }

  /** A floating IP's arrival changes nothing on the port, so no revision guards against it. */
  async #holdsOnly(portID: string, listed: readonly FloatingIP[], signal: AbortSignal): Promise<boolean> {
    const now = portID === "" ? [] : await this.#context.cloud.neutron.floatingIPs.list({ port_id: portID }, signal);
    return now.every((one) => listed.some((was) => was.id === one.id && was.description === one.description));
  }

  /** Octavia has no If-Match, so the last read comes as late as it can. */
  async #balancer(listed: Balancer, floatingIPs: readonly FloatingIP[], signal: AbortSignal): Promise<Result> {
    const { cloud, clock } = this.#context;
    const read = async (within: AbortSignal) => {
      const balancer = await cloud.octavia.loadBalancers.get(listed.id, within);
      return balancer?.provisioning_status === "DELETED" ? undefined : balancer;
    };
    const traits = ({ name, description, provisioning_status, tags, listeners }: Balancer) =>
      new Set([name, description, provisioning_status, ...tags, ...listeners.map(({ id }) => id)]);
    if (!(await this.#holdsOnly(listed.vip_port_id, floatingIPs, signal))) return CHANGED;
    const now = await read(signal);
    if (!isUnchanged(traits(listed), now && traits(now))) return CHANGED;
    await cloud.octavia.loadBalancers.deleteCascading(listed.id, signal);
    return withDeadline({ clock, ms: PATIENCE_MS, what: "Octavia's deletion" }, signal, async (limited) => {
      for (let left = await read(limited); left; left = await read(limited)) {
        if (!isPending(left)) throw new Error(`Octavia accepted the deletion, and left it ${left.provisioning_status}`);
        await pause(clock, POLL_MS, limited);
      }
      return DELETED;
    });
  }

  async #port(listed: Port, floatingIPs: readonly FloatingIP[], gateways: readonly string[], signal: AbortSignal) {
    const { neutron } = this.#context.cloud;
    const traits = ({ revision_number, name, description, device_id, device_owner }: Port) =>
      [revision_number, name, description, device_id, device_owner] as const;
    const now = await neutron.ports.get(listed.id, signal);
    if (!now) return DELETED;
    if (!isUnchanged(traits(listed), traits(now))) return CHANGED;
    if (!(await this.#holdsOnly(listed.id, floatingIPs, signal))) return CHANGED;
    // Once the port has gone, its address is anybody's, and the gateways must not be able to answer for it.
    const remove = listed.fixed_ips.flatMap(({ ip_address }) => canonicalAddress(ip_address) ?? []);
    for (const id of gateways) {
      await editAddressPairs(neutron, id, { add: [], remove }, signal).catch((error: unknown) => {
        if (!(error instanceof RefusedError && error.reason === "PortNotFound")) throw error;
      });
    }
    await neutron.ports.delete(listed.id, { revision: listed.revision_number }, signal);
    return DELETED;
  }

  async #floatingIP(listed: FloatingIP, holder: string | undefined, signal: AbortSignal): Promise<Result> {
    const { floatingIPs } = this.#context.cloud.neutron;
    if (holder !== undefined && !this.#deleted.has(holder)) return skipped(`it is on ${holder}, which stays`);
    const now = await floatingIPs.get(listed.id, signal);
    if (!now) return DELETED;
    if (now.description !== listed.description || ![null, listed.port_id].includes(now.port_id)) return CHANGED;
    // Its holder's deletion has given it a new revision.
    await floatingIPs.delete(listed.id, { revision: (holder === undefined ? listed : now).revision_number }, signal);
    return DELETED;
  }

  async #group(listed: SecurityGroup, bearers: readonly Port[], signal: AbortSignal): Promise<Result> {
    const { securityGroups } = this.#context.cloud.neutron;
    const traits = ({ revision_number, name, description }: SecurityGroup) => [revision_number, name, description];
    const now = await securityGroups.get(listed.id, signal);
    if (!isUnchanged(traits(listed), now && traits(now))) return CHANGED;
    for (const port of bearers) await this.#members.step("remove", listed.id, port).run(signal);
    await securityGroups.delete(listed.id, { revision: listed.revision_number }, signal);
    return DELETED;
  }
}

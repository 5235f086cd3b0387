import { RefusedError } from "../../../../cloudprovider/errors.ts";
import type { Handover, LoadBalancedService, Notice } from "../../../../cloudprovider/loadbalancer.ts";
import { familyOf } from "../../../../net/address.ts";
import { ApiError } from "../../../../openstack/errors.ts";
import type { FloatingIP } from "../../../../openstack/neutron.ts";
import { translating } from "../../errors.ts";
import { takeFloatingIP } from "../../handover.ts";
import { CachedList } from "../../cached-list.ts";
import type { NeutronContext } from "../neutron-context.ts";
import { Allocator } from "./allocator.ts";
import { descriptionFor } from "./ownership.ts";
import {
  type AddressPlan,
  type Change,
  planAddress,
  planCollection,
  planHandover,
  planRelease,
  type World,
} from "./plan.ts";
import type { AddressRequest, ReleaseRequest } from "./request.ts";

export interface PublicAddress {
  /** The floating IP, or else the VIP. */
  readonly address: string;
  readonly warnings: readonly Notice[];
}

const ATTEMPTS = 3;

const DONE: Readonly<Record<Change["kind"], string>> = {
  mark: "Marked a floating IP",
  attach: "Attached a floating IP",
  detach: "Detached a floating IP",
  delete: "Deleted a floating IP",
};

const SKIPPED: Notice = {
  reason: "LoadBalancerFloatingIPSkipped",
  message: "an IPv6 address has no floating IP, so the load balancer's own address is published",
};

const FORCED_INTERNAL: Notice = {
  reason: "LoadBalancerForcedInternal",
  message:
    "the cloud shows no external network, so the load balancer's own address is published; set floating-network-id",
};

/** The floating IPs in front of Octavia's load balancers. */
export class FloatingAddresses {
  readonly #context: NeutronContext;
  readonly #list: CachedList<FloatingIP>;
  readonly #allocator: Allocator;

  constructor(context: NeutronContext) {
    const { cloud, clock } = context;
    this.#context = context;
    this.#list = new CachedList(clock, async (signal) =>
      cloud.neutron.floatingIPs.list({ project_id: await cloud.projectID(signal) }, signal),
    );
    this.#allocator = new Allocator(context, this.#list);
  }

  /** Works while the load balancer is busy. Costs no call if nothing is to change. */
  async ensure(request: AddressRequest, signal: AbortSignal): Promise<PublicAddress> {
    const { vip, internal, role } = request;
    if (familyOf(vip.address) === "IPv6") return { address: vip.address, warnings: internal ? [] : [SKIPPED] };
    if (internal && role === "guest") return { address: vip.address, warnings: [] };
    return replanning(async () => {
      await this.#take(request, signal);
      return this.#carryOut(request, await this.#plan(request, signal), signal);
    });
  }

  /**
   * Gives a new load balancer its floating IP while it is being built, if that takes nothing but a new one. One that is
   * to be kept waits, since it would outlive a build that fails.
   */
  async allocateAhead(request: AddressRequest, signal: AbortSignal): Promise<void> {
    const { service, vip, keep } = request;
    if (keep || service.ingress.length > 0 || service.movingFrom || familyOf(vip.address) === "IPv6") return;
    const { target } = planAddress(request, this.#world(await this.#list.all(signal), service));
    if (target.kind === "allocate") await this.#allocator.allocate(request, signal);
  }

  /** For when a load balancer was deleted under its floating IP. */
  doubt(): void {
    this.#list.doubt();
  }

  /** For when the load balancer is about to go, or is gone; not for when it stays for other Services. */
  async release(request: ReleaseRequest, signal: AbortSignal): Promise<void> {
    await replanning(async () => {
      const world = this.#world(await this.#list.refresh(signal), request.service);
      await this.#apply(planRelease(request, world), request, signal);
    });
  }

  /** The floating IP that a moving Service still has here, if any. */
  handOver(
    service: LoadBalancedService,
    vipPortID: string | undefined,
    signal: AbortSignal,
  ): Promise<Handover | undefined> {
    return replanning(async () => {
      const world = this.#world(await this.#list.refresh(signal), service);
      // The next back end reads keep-floatingip for itself.
      const { floatingIP, changes } = planHandover({ service, vipPortID, role: "owner", keep: false }, world);
      await this.#apply(changes, { service }, signal);
      // The next back end moves it behind this list's back.
      this.#list.doubt();
      return floatingIP && { address: floatingIP.floating_ip_address, portID: vipPortID ?? "" };
    });
  }

  /** Lists anew, so that the next passes find what was changed by hand, and deletes what was left over. */
  async resync(signal: AbortSignal): Promise<void> {
    await replanning(async () => {
      const floatingIPs = await this.#list.refresh(signal);
      const { cluster, services } = this.#context;
      // A leaving Service counts: its own release knows whether the address is to be kept.
      await this.#apply(planCollection({ cluster, floatingIPs, others: services() }), {}, signal);
    });
  }

  #world(floatingIPs: readonly FloatingIP[], { key }: LoadBalancedService): World {
    const { cluster, services } = this.#context;
    let others: World["others"] | undefined;
    return {
      cluster,
      floatingIPs,
      // Most plans never ask, and listing every Service in the pass of each is quadratic.
      get others() {
        return (others ??= services().filter((other) => other.key !== key && !other.leaving));
      },
    };
  }

  async #take({ handover, service, vip, role, internal }: AddressRequest, signal: AbortSignal): Promise<void> {
    if (!handover || internal) return;
    if (role === "guest") {
      const message = `${handover.address} cannot move to a shared load balancer; remove the annotation load-balancer-id`;
      throw new RefusedError("MoveRefused", message);
    }
    const { cloud, cluster } = this.#context;
    const description = descriptionFor(cluster, service, "octavia");
    const destination = { portID: vip.portID, fixedAddress: vip.address, description };
    await this.#list.put(takeFloatingIP(cloud.neutron, cluster, handover, destination, signal));
  }

  async #plan(request: AddressRequest, signal: AbortSignal): Promise<AddressPlan> {
    const from = (floatingIPs: readonly FloatingIP[]) =>
      planAddress(request, this.#world(floatingIPs, request.service));
    const known = from(await this.#list.all(signal));
    if (!needsFreshList(request, known)) return known;
    const plan = from(await this.#list.refresh(signal));
    const { requestedAddress } = request.service;
    if (!plan.obstacle?.missing || requestedAddress === undefined) return plan;
    const reserved = await this.#allocator.reserve(request, requestedAddress, signal);
    return reserved ? from(await this.#list.all(signal)) : plan;
  }

  async #carryOut(request: AddressRequest, plan: AddressPlan, signal: AbortSignal): Promise<PublicAddress> {
    const { service, vip, internal } = request;
    const { changes, target, obstacle, warnings } = plan;
    const unavailable = obstacle && {
      reason: "AddressUnavailable",
      message: `spec.loadBalancerIP is ${service.requestedAddress}, but ${obstacle.message}`,
    };
    await this.#apply(changes, request, signal);
    if (target.kind === "use") {
      return {
        address: target.floatingIP.floating_ip_address,
        warnings: unavailable ? [unavailable, ...warnings] : warnings,
      };
    }
    if (target.kind === "allocate") {
      const made = await this.#allocator.allocate(request, signal);
      return made
        ? { address: made.floating_ip_address, warnings }
        : { address: vip.address, warnings: [FORCED_INTERNAL] };
    }
    if (internal) return { address: vip.address, warnings };
    if (unavailable) throw new RefusedError(unavailable.reason, unavailable.message);
    const message =
      "the shared load balancer has no floating IP, and only its owner can allocate one; attach one to its VIP port";
    throw new RefusedError("NoFloatingIP", message);
  }

  /** Every write names the revision that it was planned on: Neutron takes a floating IP from any port without a word. */
  async #apply(
    changes: readonly Change[],
    { service, vip }: Partial<AddressRequest>,
    signal: AbortSignal,
  ): Promise<void> {
    const { floatingIPs } = this.#context.cloud.neutron;
    const revisions = new Map<string, number | undefined>();
    const moves = {
      mark: {},
      detach: { port_id: null },
      attach: vip && { port_id: vip.portID, fixed_ip_address: vip.address },
    };
    for (const change of changes) {
      const { id, revision_number, floating_ip_address: address } = change.floatingIP;
      const precondition = { revision: revisions.get(id) ?? revision_number };
      if (change.kind === "delete") {
        await this.#list.drop(id, floatingIPs.delete(id, precondition, signal));
      } else {
        const { kind, floatingIP: _, ...described } = change;
        const updated = await this.#list.put(
          floatingIPs.update(id, { ...moves[kind], ...described }, precondition, signal),
        );
        revisions.set(id, updated.revision_number);
      }
      this.#context.log.info(DONE[change.kind], { service: service?.key, address });
    }
  }
}

/**
 * A list from the last resync is enough to mark an address and to give a Service its first one, because Neutron refuses
 * both if the list was behind. It is not enough to move, replace or refuse one.
 */
function needsFreshList({ internal }: AddressRequest, { changes, target, obstacle, warnings }: AddressPlan): boolean {
  if (obstacle || warnings.length > 0 || (target.kind === "none" && !internal)) return true;
  return changes.some(({ kind }) => kind !== "mark");
}

/** Repeats the work when Neutron's answer shows that someone else came first. */
async function replanning<T>(work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await translating(work());
    } catch (error) {
      const overtaken =
        error instanceof ApiError &&
        (error.status === 412 ||
          error.kind === "FloatingIPPortAlreadyAssociated" ||
          error.kind === "FloatingIPNotFound");
      if (!overtaken || attempt === ATTEMPTS) throw error;
    }
  }
}

import type { SetInterface } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig, NodeNetworkConfigSpec } from "../../apis/node-network-config.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Datapath } from "../datapath/datapath.ts";
import type { PodHost } from "./host.ts";
import type { LeaseStore } from "./lease-file.ts";
import { heldAddresses, type Ledger, type Sightings, withSightings } from "./ledger.ts";
import { type PoolMetrics, poolMetrics } from "./metrics.ts";
import type { Census } from "./pods.ts";
import { Pool, type Stock } from "./pool.ts";
import { lostLeases } from "./reclaim.ts";
import { followReleases, markSurplus } from "./release.ts";
import { Sizer, type Sizing } from "./scaler.ts";
import { type Supply, supplyOf } from "./supply.ts";
import { demandOf, unmetAdds, usageOf } from "./usage.ts";
import { Wiring } from "./wiring.ts";

const REVIEW_MS = 10_000;
/** After the loss of the lease file: time for `ptp` to route an address that the last run gave out as it stopped. */
const RECOVERY_MS = 5000;

/** The set's pool entry, with its link once that is configured. */
export interface PoolNic extends Pick<SetInterface, "portID" | "state"> {
  readonly link: string | undefined;
}

/** The caches must have synced: a pod that is missing here is taken not to exist. */
export interface View {
  readonly nic: PoolNic | undefined;
  readonly config: NodeNetworkConfig | undefined;
  readonly pods: Census;
}

export interface StewardParts {
  readonly store: LeaseStore;
  readonly host: PodHost;
  readonly datapath: Pick<Datapath, "converge" | "add" | "remove" | "clear">;
  readonly wake: () => void;
}

export interface Review {
  readonly stock: Stock;
  /** What the view's NodeNetworkConfig should say, if it does not. Write it only to that version of the object. */
  readonly spec?: NodeNetworkConfigSpec | undefined;
  /** How many addresses pods still have, if that is known. */
  readonly held: number | undefined;
  /** Pods may be sent here: the pool is open, and its first addresses have come. */
  readonly ready: boolean;
  readonly againInMs: number;
}

/** Keeps the pool in step with the Node's pods and its NodeNetworkConfig. It does not talk to Kubernetes. */
export class Steward {
  readonly pool: Pool;
  readonly wiring: Wiring;
  readonly #parts: StewardParts;
  readonly #env: Environment;
  readonly #metrics: PoolMetrics;
  readonly #sizer = new Sizer();
  readonly #recoveredAt: number;
  #supply: Supply | undefined;

  constructor(parts: StewardParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
    this.#metrics = poolMetrics(env.metrics);
    this.#metrics.damaged.set(Number(parts.store.damaged));
    this.#recoveredAt = parts.store.damaged ? env.clock.monotonic() + RECOVERY_MS : -Infinity;
    this.wiring = new Wiring(parts.datapath, env);
    this.pool = new Pool({ ...parts, datapath: this.wiring, metrics: this.#metrics }, env);
  }

  /** Reviews must not overlap. */
  async review(view: View): Promise<Review> {
    const { host } = this.#parts;
    const recoveryMs = this.#recoveredAt - this.#env.clock.monotonic();
    const sightings = { reported: view.pods.reported, routed: await host.routed() };
    await this.pool.end("reclaim", (leases) => lostLeases(leases, sightings, host, this.#env.clock.now()));
    if (recoveryMs <= 0) return this.pool.restock((ledger) => this.#revise(ledger, view, sightings));
    const stock = { kind: "closed", why: "berth-node is recovering from a damaged lease file" } as const;
    return this.pool.restock(async () => ({ stock, held: undefined, ready: false, againInMs: recoveryMs }));
  }

  async #revise(before: Ledger, view: View, sightings: Sightings): Promise<Review> {
    const { nic } = view;
    const now = this.#env.clock.now();
    const { fresh, supply } = this.#follow(view);
    const known = supply?.ips ?? [...before.recovered, ...Object.keys(before.freedAt)];
    const seen = withSightings(before, known, sightings, now);
    const plan = fresh && this.#resize(seen, fresh, view, sightings);
    const { ledger = seen, spec, againInMs = REVIEW_MS, filled = false } = plan ?? {};
    await this.#parts.store.save(ledger);
    for (const [state, count] of Object.entries(usageOf(ledger, supply?.ips ?? [], sightings, now))) {
      this.#metrics.addresses.set({ state }, count);
    }

    const held = heldAddresses(ledger);
    const stock = await this.#stock(nic, supply, held, sightings);
    return { stock, spec, againInMs, held: held.length, ready: filled && stock.kind === "open" };
  }

  /** While the object is being made again the last word on this port holds, as only listed addresses ever leave it. */
  #follow({ nic, config }: View) {
    const fresh = supplyOf(config, nic?.portID);
    if (config?.status?.portID !== undefined || this.#supply?.portID !== nic?.portID) this.#supply = fresh;
    return { fresh, supply: this.#supply };
  }

  /** A pool that is being removed keeps only what its last pods have. Once they have gone, its port goes whole. */
  #size(ledger: Ledger, supply: Supply, { nic, pods }: View, sightings: Sightings): Sizing | undefined {
    const { clock } = this.#env;
    const { ips, scaler, exhausted } = supply;
    const usage = usageOf(ledger, ips, sightings, clock.now());
    if (nic?.state === "Releasing") {
      const count = usage.leased + usage.reserved;
      return heldAddresses(ledger).length > 0 ? { count, reviewInMs: REVIEW_MS } : undefined;
    }
    const demand = demandOf(usage, pods.count, unmetAdds(this.pool.waitingAdds, ips, sightings));
    const requested = supply.requested || ips.length - ledger.releasing.length;
    return this.#sizer.size({ demand, scaler, exhausted, requested }, clock.monotonic());
  }

  #resize(before: Ledger, supply: Supply, view: View, sightings: Sightings) {
    const { ips, scaler } = supply;
    const now = this.#env.clock.now();
    const followed = followReleases(before, supply, sightings);
    const sizing = this.#size(followed, supply, view, sightings);
    if (!sizing) return undefined;
    const { count, reviewInMs } = sizing;
    this.#metrics.requested.set(count);

    const ledger = scaler.mode === "Static" ? followed : markSurplus(followed, ips, sightings, { target: count, now });
    const releasedIPs = ledger.releasing.toSorted();
    const stands = count === supply.requested && releasedIPs.join() === supply.listed.join();
    return {
      ledger,
      spec: stands ? undefined : { requestedIPCount: count, releasedIPs },
      againInMs: Math.min(reviewInMs, REVIEW_MS),
      filled: ips.length > 0 || count === 0,
    };
  }

  async #stock(nic: View["nic"], supply: Supply | undefined, held: string[], sightings: Sightings): Promise<Stock> {
    const closed = (why: string): Stock => ({ kind: "closed", supply, why });
    const releasing = closed("the Node's pool is being removed");
    if (!nic || (nic.state === "Releasing" && held.length === 0)) {
      await this.wiring.clear();
      return nic ? releasing : closed("no InterfacePolicy gives this Node a pool");
    }
    if (!supply) return closed("berth-ccm has not published the pool yet; see the Node's NodeNetworkConfig");
    if (nic.link === undefined) return closed("the pool's NIC is not configured; see the Node's NodeInterfaceSet");
    const { hostIP, subnet, gateway, ips } = supply;
    const leased = held.filter((address) => ips.includes(address));
    const failure = await this.wiring.converge({ link: nic.link, hostIP, subnet, gateway, leased });
    if (nic.state === "Releasing") return releasing;
    return failure === undefined ? { kind: "open", supply, sightings } : closed(`the data path has failed: ${failure}`);
  }
}

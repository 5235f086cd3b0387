import pLimit from "p-limit";
import type { Attachment, Leased, LeaseKey, Unavailable } from "../../cni/protocol.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import type { Datapath } from "../datapath/datapath.ts";
import type { PodHost } from "./host.ts";
import type { LeaseStore } from "./lease-file.ts";
import { freeAddresses, type Lease, type Ledger, type Sightings, sameKey, withLease, withoutLeases } from "./ledger.ts";
import type { PoolMetrics } from "./metrics.ts";
import { leftBehind } from "./reclaim.ts";
import type { Supply } from "./supply.ts";
import { usageOf, whyEmpty } from "./usage.ts";
import { type Waiter, WaitingAdds } from "./waiting.ts";

const ADD_WAIT_MS = 10_000;
/** An address that has cooled wakes nobody. */
const LOOK_AGAIN_MS = 1000;

export interface Sandbox {
  /** `namespace/name`, if the runtime has said. */
  readonly pod?: string;
  readonly netns: string;
}

export type Answer = Leased | Unavailable;

/** What ADDs are served from. A closed pool grants no new lease, but may still vouch for those that it has. */
export type Stock =
  | { readonly kind: "open"; readonly supply: Supply; readonly sightings: Sightings }
  | { readonly kind: "closed"; readonly supply?: Supply | undefined; readonly why: string };

export interface PoolParts {
  readonly store: LeaseStore;
  readonly host: PodHost;
  readonly datapath: Pick<Datapath, "add" | "remove">;
  readonly metrics: PoolMetrics;
  /** Is called when demand may have changed. */
  readonly wake: () => void;
}

const unavailable = (why: string): Unavailable => ({ kind: "unavailable", why });
const leased = (address: string, { prefixLength, hostIP }: Supply): Leased => ({
  kind: "leased",
  address,
  prefixLength,
  gateway: hostIP,
});

/** Leases the Node's pod addresses. One queue orders every change, and each is on disk before it is answered. */
export class Pool {
  readonly #parts: PoolParts;
  readonly #env: Environment;
  readonly #inTurn = pLimit(1);
  readonly #waiting: WaitingAdds;
  #stock: Stock = { kind: "closed", why: "berth-node has not read the Node's pool and pods yet" };

  constructor(parts: PoolParts, env: Environment) {
    this.#parts = parts;
    this.#env = env;
    this.#waiting = new WaitingAdds(env.clock);
  }

  /** The pod of each ADD that has no address yet. */
  get waitingAdds(): (string | undefined)[] {
    return this.#waiting.pods;
  }

  /** The same key gets the same address. Waits for a free one, and throws if the disk or the data path fails. */
  async add(key: LeaseKey, sandbox: Sandbox, signal: AbortSignal): Promise<Answer> {
    const { clock } = this.#env;
    const { metrics, wake } = this.#parts;
    const began = clock.monotonic();
    const waiter = this.#waiting.enter(key, sandbox.pod);
    let result = "failed";
    metrics.waiting.inc();
    try {
      for (let first = true; ; first = false) {
        const answer = await this.#inTurn(() => this.#lease(waiter, sandbox, signal));
        const leftMs = began + ADD_WAIT_MS - clock.monotonic();
        if (first) wake();
        if (answer.kind === "leased" || waiter.cancelled || signal.aborted || leftMs <= 0) {
          result = answer.kind;
          return answer;
        }
        await this.#waiting.sleep(waiter, Math.min(leftMs, LOOK_AGAIN_MS), signal);
      }
    } finally {
      this.#waiting.leave(waiter);
      metrics.waiting.dec();
      metrics.addSeconds.observe({ result }, (clock.monotonic() - began) / 1000);
    }
  }

  /** Succeeds for an unknown key, and while the pool is closed. An earlier ADD of the key that still waits gets nothing. */
  del(key: LeaseKey): Promise<void> {
    this.#waiting.cancel(key);
    return this.end("del", (leases) => leases.filter((lease) => sameKey(lease, key)));
  }

  gc(network: string, valid: readonly Attachment[]): Promise<void> {
    const isStale = (lease: Lease) =>
      lease.network === network && !valid.some((attachment) => sameKey(lease, { ...attachment, network }));
    return this.end("gc", (leases) => leases.filter(isStale));
  }

  check(key: LeaseKey): Promise<Answer> {
    return this.#inTurn(() => this.#check(key));
  }

  /** Why no ADD can be served, if that is so. A pool that is merely full is in service. */
  status(): string | undefined {
    return this.#stock.kind === "closed" ? this.#stock.why : undefined;
  }

  /** Ends the leases that `choose` picks when its turn has come. */
  end(
    by: "del" | "gc" | "reclaim",
    choose: (leases: readonly Lease[]) => readonly Lease[] | Promise<readonly Lease[]>,
  ): Promise<void> {
    const { store, datapath, metrics, wake } = this.#parts;
    const { log, clock } = this.#env;
    return this.#inTurn(async () => {
      const ended = await choose(store.ledger.leases);
      if (ended.length === 0) return;
      await store.save(withoutLeases(store.ledger, ended, clock.now()));
      metrics.ended.inc({ by }, ended.length);
      for (const { address, pod, containerID } of ended) {
        log[by === "del" ? "debug" : "info"]("Ended a lease", { by, address, pod, containerID });
        // The lease is over all the same, and the next pass repairs the data path.
        await datapath.remove(address).catch((error: unknown) => {
          log.warn("Cannot take an address off the data path", { address, error: describeError(error) });
        });
      }
      wake();
    });
  }

  /** Runs between two requests. `revise` may save the ledger, and says what to serve from afterwards. */
  restock<T extends { readonly stock: Stock }>(revise: (ledger: Ledger) => Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      try {
        const revised = await revise(this.#parts.store.ledger);
        this.#stock = revised.stock;
        this.#waiting.wakeAll();
        return revised;
      } catch (error) {
        // What it knew of the pool may be out of date by now.
        this.#stock = { kind: "closed", supply: this.#stock.supply, why: describeError(error) };
        throw error;
      }
    });
  }

  async #lease(waiter: Waiter, { pod, netns }: Sandbox, signal: AbortSignal): Promise<Answer> {
    const { store, datapath, host } = this.#parts;
    const { network, containerID, ifName } = waiter.key;
    const stock = this.#stock;
    if (waiter.cancelled) return unavailable("the sandbox was deleted while it waited for an address");
    if (signal.aborted) return unavailable("the request was given up");
    if (stock.kind === "closed") return unavailable(stock.why);

    const { supply, sightings } = stock;
    let address = this.#addressOf(waiter.key);
    if (address === undefined || !supply.ips.includes(address)) {
      const now = this.#env.clock.now();
      const reported = sightings.reported.filter((report) => supply.ips.includes(report.address));
      const [free] = freeAddresses(store.ledger, supply.ips, sightings, now);
      address = free ?? (await leftBehind(store.ledger, reported, host, { pod, netns, now }));
      if (!address) return unavailable(whyEmpty(usageOf(store.ledger, supply.ips, sightings, now), supply));
      await store.save(withLease(store.ledger, { network, containerID, ifName, address, pod, netns, leasedAt: now }));
      this.#env.log.debug("Leased an address", { address, pod, containerID });
    }
    // From here on its lease counts as its demand.
    this.#waiting.leave(waiter);
    await datapath.add(address);
    return leased(address, supply);
  }

  #check(key: LeaseKey): Answer {
    const { supply } = this.#stock;
    const address = this.#addressOf(key);
    if (!address) return unavailable(`container ${key.containerID} has no lease for ${key.ifName}`);
    if (!supply) return unavailable("the pool's addresses are not known; see the Node's NodeNetworkConfig");
    if (supply.ips.includes(address)) return leased(address, supply);
    return unavailable(`${address} is no longer in the pool; recreate the pod`);
  }

  #addressOf(key: LeaseKey): string | undefined {
    return this.#parts.store.ledger.leases.find((lease) => sameKey(lease, key))?.address;
  }
}

import { isDeepStrictEqual } from "node:util";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import { nodeInterfaceSets, nodeNetworkConfigs } from "../../apis/resources.ts";
import type { Addresses } from "../../cloudprovider/addresses.ts";
import type { Forecast } from "../../cloudprovider/forecast.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import { nodes } from "../../kube/resources.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { fillIfInstalled, untilInstalled } from "../installed.ts";
import { replanning } from "../replanning.ts";
import { registerPoolMetrics } from "./metrics.ts";
import { roomToRecover } from "./plan.ts";
import { type Pool, poolOf } from "./pool.ts";
import { type Caches, Reconciler } from "./reconciler.ts";
import { Shortages } from "./shortages.ts";
import { isExhausted } from "./status.ts";

const POOLS = { what: "Pod IP pools", kinds: [nodeNetworkConfigs, nodeInterfaceSets] };

export const poolController: ControllerDefinition = {
  name: "node-ip-pool-controller",
  alias: "ippool",
  implied: true,
  component: "node-ip-pool-controller",
  create(context) {
    const { informers, cloud } = context;
    const { addresses } = cloud;
    if (!addresses) return { kind: "skipped", reason: "the cloud provider offers no pod addresses" };
    const nodeCache = informers.of(nodes);
    // To ask for a cache is to start its watch, which must wait for the CRDs.
    const caches = (): Caches => ({
      nodes: nodeCache,
      sets: informers.optional(nodeInterfaceSets),
      configs: informers.optional(nodeNetworkConfigs),
    });
    const run = async (signal: AbortSignal): Promise<void> => {
      await untilInstalled(context, signal, POOLS);
      await new PoolController(context, addresses, caches()).run(signal);
    };
    const preview = async (signal: AbortSignal) => {
      const skipped = await fillIfInstalled(context, signal, POOLS);
      if (skipped) return skipped;
      return new PoolController(context, addresses, caches()).preview(signal);
    };
    return { kind: "ready", run, preview };
  },
};

const RESYNC_MS = 5 * 60_000;
const RECOUNT_MS = 30_000;
/** A pass spends its time waiting for the cloud. */
const WORKERS = 16;

/** What a pass answers to. Its own writing of the status is not among it. */
const inputsOf = (config: NodeNetworkConfig | undefined) => [config?.metadata.uid, config?.metadata.generation];

/** Decides when each Node gets a pass. It acts on a request at once: the agent gathers a burst of pods into one. */
class PoolController {
  readonly #context: ControllerContext;
  readonly #addresses: Addresses;
  readonly #caches: Caches;
  readonly #shortages = new Shortages((subnetID) => this.#wake(subnetID));
  readonly #reconciler: Reconciler;
  readonly #passes: ReconcileLoop;
  readonly #resyncs: ReconcileLoop;
  #started = false;

  constructor(context: ControllerContext, addresses: Addresses, caches: Caches) {
    this.#context = context;
    this.#addresses = addresses;
    this.#caches = caches;
    this.#reconciler = new Reconciler(context, addresses, caches, this.#shortages);
    // Before the first listing every pool would need a look of its own. That resync queues them all.
    const pass = patiently(
      replanning(async (name, signal) => (this.#started ? this.#reconciler.reconcile(name, signal) : done)),
    );
    this.#passes = new ReconcileLoop({ name: "IPPools", workers: WORKERS, reconcile: pass }, context);
    const reconcile = patiently((_key, signal) => this.#resync(signal));
    const backoff = { initialMs: 1000, maxMs: RESYNC_MS };
    this.#resyncs = new ReconcileLoop({ name: "IPPoolResync", workers: 1, reconcile, backoff }, context);

    const withConfigs = () => this.#pools().map((pool) => ({ pool, config: caches.configs.get(pool.node) }));
    registerPoolMetrics(context.metrics, withConfigs, this.#shortages);
    for (const { pool, config } of withConfigs()) {
      if (config && isExhausted(config)) this.#shortages.note(pool.subnetID, "low");
    }
    caches.nodes.onChange((previous, current) => {
      if (current && !previous && caches.sets.get(current.metadata.name)) this.#passes.add(current.metadata.name);
    });
    caches.sets.onChange((previous, current) => {
      const set = current ?? previous;
      const changed = !previous || !current || !isDeepStrictEqual(poolOf(previous), poolOf(current));
      if (set && changed) this.#passes.add(set.metadata.name);
    });
    caches.configs.onChange((previous, current) => this.#configChanged(previous, current));
  }

  async run(signal: AbortSignal): Promise<void> {
    const context = this.#context;
    context.log.info("Serving pod IP pools");
    const resync = (): void => this.#resyncs.add("all");
    await Promise.all([
      periodically({ what: "Checking pools", intervalMs: RESYNC_MS }, context, signal, resync),
      periodically({ what: "Counting free addresses", intervalMs: RECOUNT_MS }, context, signal, () =>
        this.#recount(signal),
      ),
      this.#resyncs.run(signal),
      this.#passes.run(signal),
    ]);
  }

  async preview(signal: AbortSignal): Promise<Forecast[]> {
    await this.#list(signal);
    return (await Promise.all(this.#names().map((name) => this.#reconciler.preview(name, signal)))).flat();
  }

  async #list(signal: AbortSignal): Promise<void> {
    this.#reconciler.learn(this.#pools().length > 0 ? await this.#addresses.list(signal) : []);
  }

  #names(): string[] {
    const { sets, configs } = this.#caches;
    return [...new Set([...sets.values(), ...configs.values()].map(({ metadata }) => metadata.name))];
  }

  async #resync(signal: AbortSignal): Promise<Outcome> {
    try {
      await this.#list(signal);
      this.#queueAll();
    } finally {
      // Pods must not wait for a listing that keeps failing.
      if (!this.#started) this.#queueAll();
    }
    return done;
  }

  #queueAll(): void {
    this.#started = true;
    for (const name of this.#names()) this.#passes.add(name);
  }

  /** A subnet is no longer exhausted once it has room for all that its pools will then ask for. */
  async #recount(signal: AbortSignal): Promise<void> {
    for (const subnetID of this.#shortages.subnetIDs) {
      const growing = this.#pools().filter((pool) => pool.subnetID === subnetID && pool.scaler.mode === "Dynamic");
      const needed = growing.reduce((sum, pool) => sum + roomToRecover(pool, this.#caches.configs.get(pool.node)), 0);
      const free = needed === 0 ? 0 : await this.#addresses.countFree(subnetID, signal);
      if (free !== undefined && free >= needed) this.#shortages.clear(subnetID);
    }
  }

  #configChanged(previous: NodeNetworkConfig | undefined, current: NodeNetworkConfig | undefined): void {
    const name = (current ?? previous)?.metadata.name;
    if (name === undefined) return;
    if (!isDeepStrictEqual(inputsOf(previous), inputsOf(current))) this.#passes.add(name);
    // What one pool gives back, another may be waiting for.
    const subnetID = poolOf(this.#caches.sets.get(name))?.subnetID;
    const shrank = (current?.status?.ips?.length ?? 0) < (previous?.status?.ips?.length ?? 0);
    if (shrank && subnetID && this.#shortages.of(subnetID)) this.#wake(subnetID);
  }

  #wake(subnetID: string): void {
    for (const pool of this.#pools()) if (pool.subnetID === subnetID) this.#passes.add(pool.node);
  }

  #pools(): Pool[] {
    const own = [...this.#caches.sets.values()].filter(({ spec }) => spec.clusterID === this.#context.cluster.id);
    return own.flatMap((set) => poolOf(set) ?? []);
  }
}

import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import type { Addresses, AddressPort } from "../../cloudprovider/addresses.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import { Warnings } from "../node/warnings.ts";
import { ConfigWriter } from "./configs.ts";
import { situationOf } from "./plan.ts";
import { type Pool, poolOf } from "./pool.ts";
import { findingsOf, type ResizeParts, type Resized, resize } from "./resize.ts";
import type { Shortages } from "./shortages.ts";
import { isSettled } from "./status.ts";

export interface Caches {
  readonly nodes: Informer<Node>;
  readonly sets: Informer<NodeInterfaceSet>;
  readonly configs: Informer<NodeNetworkConfig>;
}

const SET_MAY_RETURN = wait(60_000, "the set is gone, but its port is not");
const ADDRESSES_NAMED = 10;

/** One Node's pass: keeps its NodeNetworkConfig in being, and resizes its pool unless there is nothing to do. */
export class Reconciler {
  readonly #context: ControllerContext;
  readonly #caches: Caches;
  readonly #writer: ConfigWriter;
  readonly #parts: ResizeParts;
  readonly #warnings: Warnings;
  /** By ID, as last seen. It serves only to tell that there is nothing to do. */
  #ports = new Map<string, AddressPort>();

  constructor(context: ControllerContext, addresses: Addresses, caches: Caches, shortages: Shortages) {
    this.#context = context;
    this.#caches = caches;
    this.#writer = new ConfigWriter(context.kube, caches.configs);
    this.#parts = { addresses, configs: this.#writer, shortages, clock: context.clock };
    this.#warnings = new Warnings(context);
    caches.nodes.onChange((previous, current) => {
      if (previous && !current) this.#warnings.clear(previous);
    });
  }

  learn(listing: readonly AddressPort[]): void {
    this.#ports = new Map(listing.map((port) => [port.id, port]));
  }

  async reconcile(name: string, signal: AbortSignal): Promise<Outcome> {
    const { nodes, sets, configs } = this.#caches;
    const set = sets.get(name);
    // The interface controller says which flag to set.
    if (set && set.spec.clusterID !== this.#context.cluster.id) return done;
    const [pool, node] = [poolOf(set), nodes.get(name)];
    if (!pool) return this.#retire(configs.get(name), set, signal);
    if (!node) return done;
    await this.#writer.ensure(node, signal);

    const [config, port] = [configs.get(name), this.#ports.get(pool.portID)];
    if (config && port && isSettled(situationOf(pool, config, port), findingsOf(pool, this.#parts))) return done;
    const step = {
      name: "resize",
      locks: [`port/${pool.portID}`],
      run: async (limited: AbortSignal) => {
        this.#ports.delete(pool.portID);
        const resized = await resize(pool, this.#parts, limited);
        if (resized.port) this.#ports.set(pool.portID, resized.port);
        this.#report(node, pool, config, resized);
        return resized.outcome.kind === "wait" ? resized.outcome : undefined;
      },
    };
    return this.#context.executor.execute({ name: `pod addresses of ${name}`, steps: [step] }, signal);
  }

  /** A set that is deleted while wanted is made again, so its absence counts only once the port has been given up. */
  async #retire(
    config: NodeNetworkConfig | undefined,
    set: NodeInterfaceSet | undefined,
    signal: AbortSignal,
  ): Promise<Outcome> {
    if (!config) return done;
    const portID = config.status?.portID;
    if (!set && portID && (await this.#isOwn(portID, signal))) return SET_MAY_RETURN;
    await this.#writer.remove(config, signal);
    return done;
  }

  /** A retained port outlives its pool, without the mark. */
  async #isOwn(portID: string, signal: AbortSignal): Promise<boolean> {
    return (await this.#context.cloud.interfaces?.get(portID, signal))?.mark.kind === "own";
  }

  #report(node: Node, pool: Pool, before: NodeNetworkConfig | undefined, { port, problem, lost = [] }: Resized): void {
    if (!port) return;
    const [from, to] = [before, this.#caches.configs.get(pool.node)].map((it) => it?.status?.assignedIPCount ?? 0);
    if (from !== to) this.#context.log.info("Resized the pool", { node: pool.node, port: port.id, from, to });
    if (problem) this.#warnings.raise(node, problem);
    else this.#warnings.clear(node);
    if (lost.length === 0) return;
    const more = lost.length > ADDRESSES_NAMED ? ` and ${lost.length - ADDRESSES_NAMED} more` : "";
    const what = `${lost.slice(0, ADDRESSES_NAMED).join(", ")}${more} left the port ${port.id} without being released`;
    this.#warnings.raise(node, { reason: "PodAddressesLost", message: `${what}; delete the pods that have them` });
  }
}

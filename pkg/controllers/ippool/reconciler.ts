import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig } from "../../apis/node-network-config.ts";
import type { Addresses, AddressPort } from "../../cloudprovider/addresses.ts";
import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import { some } from "../../runtime/some.ts";
import type { ControllerContext } from "../controller.ts";
import { forecastFor } from "../forecasts.ts";
import type { Problem } from "../node/problems.ts";
import { Warnings } from "../node/warnings.ts";
import { describeResize } from "./changes.ts";
import { ConfigWriter } from "./configs.ts";
import { lostAddresses, situationOf } from "./plan.ts";
import { type Pool, poolOf } from "./pool.ts";
import { findingsOf, portNotFound, type ResizeParts, type Resized, resize } from "./resize.ts";
import type { Shortages } from "./shortages.ts";
import { exhaustion, isSettled, staticShortfall } from "./status.ts";

export interface Caches {
  readonly nodes: Informer<Node>;
  readonly sets: Informer<NodeInterfaceSet>;
  readonly configs: Informer<NodeNetworkConfig>;
}

type Duty =
  | { readonly kind: "rest"; readonly outcome: Outcome }
  | { readonly kind: "retire"; readonly config: NodeNetworkConfig }
  | { readonly kind: "serve"; readonly pool: Pool; readonly node: Node };

const REST: Duty = { kind: "rest", outcome: done };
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
    const { configs } = this.#caches;
    const duty = await this.#dutyFor(name, signal);
    if (duty.kind === "rest") return duty.outcome;
    if (duty.kind === "retire") {
      await this.#writer.remove(duty.config, signal);
      return done;
    }
    const { pool, node } = duty;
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

  /** What `reconcile` would do. */
  async preview(name: string, signal: AbortSignal): Promise<Forecast[]> {
    const duty = await this.#dutyFor(name, signal);
    if (duty.kind === "rest") return [];
    const onConfig = (action: Change["action"], detail: string): Change[] => [
      { action, kind: "NodeNetworkConfig", name, detail },
    ];
    if (duty.kind === "retire") {
      const about = this.#caches.nodes.get(name) ?? duty.config;
      return [forecastFor(about, { changes: onConfig("delete", "its pool is gone") })];
    }
    const { pool, node } = duty;
    const config = this.#caches.configs.get(name);
    if (!config) return [forecastFor(node, { changes: onConfig("create", `for the pool on port ${pool.portID}`) })];
    const port = this.#ports.get(pool.portID) ?? (await this.#parts.addresses.get(pool.portID, signal));
    if (!port) return [forecastFor(node, { problems: [portNotFound(pool)] })];

    const situation = situationOf(pool, config, port);
    const findings = findingsOf(pool, this.#parts);
    const status = isSettled(situation, findings) ? [] : onConfig("change", "its status");
    const problems = [
      staticShortfall(situation),
      loss(lostAddresses(situation), port),
      findings.exhausted ? exhaustion(pool) : undefined,
    ];
    return [forecastFor(node, { changes: [...describeResize(situation), ...status], problems })];
  }

  async #dutyFor(name: string, signal: AbortSignal): Promise<Duty> {
    const { nodes, sets, configs } = this.#caches;
    const [set, node, config] = [sets.get(name), nodes.get(name), configs.get(name)];
    // The interface controller says which flag to set.
    if (set && set.spec.clusterID !== this.#context.cluster.id) return REST;
    const pool = poolOf(set);
    if (pool) return node ? { kind: "serve", pool, node } : REST;
    if (!config) return REST;
    // A set that is deleted while wanted is made again, so its absence counts only once the port has been given up.
    const portID = config.status?.portID;
    if (!set && portID && (await this.#isOwn(portID, signal))) return { kind: "rest", outcome: SET_MAY_RETURN };
    return { kind: "retire", config };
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
    const harm = loss(lost, port);
    if (harm) this.#warnings.raise(node, harm);
  }
}

function loss(lost: readonly string[], port: AddressPort): Problem | undefined {
  if (lost.length === 0) return undefined;
  const what = `${some(lost, ADDRESSES_NAMED)} left the port ${port.id} without being released`;
  return { reason: "PodAddressesLost", message: `${what}; delete the pods that have them` };
}

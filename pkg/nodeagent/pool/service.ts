import type { SetInterface } from "../../apis/node-interface-set.ts";
import type { NodeNetworkConfig, NodeNetworkConfigSpec } from "../../apis/node-network-config.ts";
import { fieldManagers, nodeNetworkConfigs } from "../../apis/resources.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isConflict, isNotFound } from "../../kube/errors.ts";
import { Informer } from "../../kube/informer.ts";
import { describeError } from "../../observability/logger.ts";
import type { Environment } from "../../runtime/environment.ts";
import { ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { whenAborted } from "../../runtime/signals.ts";
import { type CniPaths, CniService } from "../cni/service.ts";
import { Datapath } from "../datapath/datapath.ts";
import { podHost } from "./host.ts";
import { openLeaseFile } from "./lease-file.ts";
import { Offer } from "./offer.ts";
import { censusOf, type NodePod, podsOn } from "./pods.ts";
import { type Review, Steward } from "./steward.ts";

const KEY = "pool";
/** Lets the pods of a burst share a review. */
const SETTLE_MS = 50;
const RETRY = { initialMs: 250, maxMs: 10_000 };

export interface PoolServiceParts {
  readonly nodeName: string;
  readonly client: KubeClient;
  readonly cni: CniPaths;
  /** Asks for a pass over the links, as `stateOf` has changed. */
  readonly wake: () => void;
}

export interface Assignment {
  readonly entry: SetInterface;
  /** The link's name, once it is configured. */
  readonly link: string | undefined;
}

/** What keeps a pool's link from being reported as its entry says. */
export type PoolState =
  | { readonly kind: "inUse"; readonly message: string }
  | { readonly kind: "failed"; readonly reason: "PoolFailed" | "DataPathFailed"; readonly message: string };

/** Connects the pool to Kubernetes and to the container runtime. It is idle until the Node has a pool. */
export class PoolService {
  readonly #parts: PoolServiceParts;
  readonly #env: Environment;
  readonly #configs: Informer<NodeNetworkConfig>;
  readonly #pods: Informer<NodePod>;
  readonly #loop: ReconcileLoop;
  readonly #needed = new AbortController();
  #opened: { readonly steward: Steward; readonly cni: CniService; readonly offer: Offer } | undefined;
  #assignment: Assignment | undefined;
  #verdict: { readonly about: string; readonly state: PoolState | undefined } | undefined;

  constructor(parts: PoolServiceParts, env: Environment) {
    const { client, nodeName } = parts;
    this.#parts = parts;
    this.#env = env;
    const own = { ...nodeNetworkConfigs, only: { fieldSelector: `metadata.name=${nodeName}` } };
    this.#configs = new Informer(client, own, env);
    this.#pods = new Informer(client, podsOn(nodeName), env);
    const reconcile = (_key: string, signal: AbortSignal) => this.#reconcile(signal);
    this.#loop = new ReconcileLoop({ name: KEY, workers: 1, reconcile, backoff: RETRY }, env);
  }

  /** Is told the outcome of each pass over the links. */
  assign(assignment: Assignment | undefined): void {
    this.#assignment = assignment;
    // An entry may return to an earlier state, and what was found then no longer holds.
    if (this.#verdict?.about !== (assignment && subjectOf(assignment.entry))) this.#verdict = undefined;
    if (assignment) this.#needed.abort();
    if (!this.#needed.signal.aborted) return;
    this.#opened?.steward.wiring.doubt();
    this.#loop.add(KEY);
  }

  /** An entry that is being released is in use until a review has found otherwise. */
  stateOf(entry: SetInterface): PoolState | undefined {
    if (this.#verdict?.about === subjectOf(entry)) return this.#verdict.state;
    return entry.state === "Releasing" ? { kind: "inUse", message: "pods may have addresses of the pool" } : undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.race([whenAborted(this.#needed.signal), whenAborted(signal)]);
    this.#configs.onChange(() => this.#loop.add(KEY));
    this.#pods.onChange(() => this.#loop.addAfter(KEY, SETTLE_MS));
    await Promise.all([this.#configs.run(signal), this.#pods.run(signal), this.#loop.run(signal)]);
    await this.#opened?.cni.close();
  }

  async #reconcile(signal: AbortSignal): Promise<Outcome> {
    await Promise.all([this.#configs.synced(signal), this.#pods.synced(signal)]);
    const assignment = this.#assignment;
    const config = this.#configs.get(this.#parts.nodeName);
    const { spec, againInMs } = await this.#review(assignment, config).catch((error: unknown) => {
      this.#conclude(assignment, { kind: "failed", reason: "PoolFailed", message: describeError(error) });
      throw error;
    });
    this.#loop.addAfter(KEY, againInMs);
    if (config && spec) await this.#write(config, spec, signal);
    return done;
  }

  async #review(assignment: Assignment | undefined, config: NodeNetworkConfig | undefined): Promise<Review> {
    const { steward, cni, offer } = (this.#opened ??= await this.#open());
    const entry = assignment?.entry;
    const nic = entry && { portID: entry.portID, state: entry.state, link: assignment.link };
    const review = await steward.review({ nic, config, pods: censusOf(this.#pods.values()) });
    const { held, ready } = review;

    // The runtime needs the configuration for the DELs of the last pods, too.
    if (!entry || (entry.state === "Releasing" && held === 0)) await cni.withdraw();
    await cni.serve();
    const unoffered = entry && ready ? await offer.make(entry.mtu) : undefined;

    const { failure } = steward.wiring;
    if (entry?.state === "Releasing" && held !== 0) {
      this.#conclude(assignment, { kind: "inUse", message: `pods have ${held ?? "some"} of the pool's addresses` });
    } else if (failure !== undefined && nic?.link !== undefined) {
      this.#conclude(assignment, { kind: "failed", reason: "DataPathFailed", message: failure });
    } else if (unoffered !== undefined) {
      this.#conclude(assignment, { kind: "failed", reason: "PoolFailed", message: unoffered });
    } else this.#conclude(assignment, undefined);
    return review;
  }

  async #open() {
    const store = await openLeaseFile(this.#parts.cni.stateDir, this.#env);
    const wake = () => this.#loop.addAfter(KEY, SETTLE_MS);
    const steward = new Steward({ store, host: podHost, datapath: new Datapath(this.#env), wake }, this.#env);
    const cni = new CniService(this.#parts.cni, steward.pool, this.#env);
    return { steward, cni, offer: new Offer(cni, this.#env) };
  }

  #conclude(assignment: Assignment | undefined, state: PoolState | undefined): void {
    const reported = assignment && this.stateOf(assignment.entry);
    this.#verdict = assignment && { about: subjectOf(assignment.entry), state };
    if (assignment && reported?.message !== state?.message) this.#parts.wake();
  }

  /** With the version, an address cannot be dropped from the list on the word of an outdated status. */
  async #write({ metadata }: NodeNetworkConfig, spec: NodeNetworkConfigSpec, signal: AbortSignal): Promise<void> {
    const body = { metadata: { resourceVersion: metadata.resourceVersion }, spec };
    const patch = { type: "merge", fieldManager: fieldManagers.agent, body } as const;
    try {
      this.#configs.observe(await this.#parts.client.patch(nodeNetworkConfigs, metadata, patch, signal));
    } catch (error) {
      // The watch will bring the change, and with it another review.
      if (isConflict(error) || isNotFound(error)) return;
      throw error;
    }
    this.#env.log.info("Asked for a pool", { size: spec.requestedIPCount, releasing: spec.releasedIPs.length });
  }
}

const subjectOf = ({ portID, state }: SetInterface): string => `${portID} ${state}`;

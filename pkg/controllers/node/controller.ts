import type { Histogram } from "prom-client";
import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { InstanceDetails, Instances, Lookup } from "../../cloudprovider/instances.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { periodically, type Reconcile, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { PREVIEW_MAX_AGE_MS } from "../forecasts.ts";
import { BeforeInitialize } from "../hooks/before-initialize.ts";
import { replanning } from "../replanning.ts";
import { PROVIDED_NODE_IP } from "./addresses.ts";
import { delayHistograms } from "./metrics.ts";
import { type Foreseen, NodeOutlook } from "./outlook.ts";
import { laggingLabels, planFromLookup, planInitialization, planUpkeep } from "./plan.ts";
import { foresee, ifHooksAllow, untouched } from "./preview.ts";
import { lookupFailed, type Problem } from "./problems.ts";
import { identityOf, isInitialized, isManaged } from "./state.ts";
import { Warnings } from "./warnings.ts";
import { NodeWriter } from "./writer.ts";

export const nodeController: ControllerDefinition = {
  name: "cloud-node-controller",
  alias: "cloud-node",
  component: "cloud-node-controller",
  account: "node-controller",
  create(context) {
    const { instances } = context.cloud;
    if (!instances) return { kind: "skipped", reason: "the cloud provider knows no instances" };
    const controller = new NodeController(context, instances);
    const preview = context.informers
      .view(NodeOutlook, context)
      .add((all, signal) => Promise.all(all.map((node) => controller.preview(node, signal))));
    return { kind: "ready", run: (signal) => controller.run(signal), preview };
  },
};

/** Workers mostly wait for the cloud, and those that ask together share their calls. */
const DEFAULT_WORKERS = 32;
/** Lets a long queue of new Nodes share a listing, and still shows a stuck one a repair in the cloud soon. */
const NEW_NODE_MAX_AGE_MS = 10_000;
const RECHECK = { minMs: 1000, maxMs: 60_000 };

/** Initialises new Nodes, and keeps the addresses of the others current. */
class NodeController {
  readonly #context: ControllerContext;
  readonly #instances: Instances;
  readonly #nodes: Informer<Node>;
  readonly #writer: NodeWriter;
  readonly #warnings: Warnings;
  readonly #hooks: BeforeInitialize;
  /** Two queues, so that a new Node never waits behind the refresh of all the others. */
  readonly #initializing: ReconcileLoop;
  readonly #refreshing: ReconcileLoop;
  /** By name: when each Node last changed in a way that makes earlier answers from the cloud too old for it. */
  readonly #changedAt = new Map<string, number>();
  readonly #delays: readonly Histogram[];

  constructor(context: ControllerContext, instances: Instances) {
    this.#context = context;
    this.#instances = instances;
    this.#writer = new NodeWriter(context);
    this.#warnings = new Warnings(context);
    this.#hooks = new BeforeInitialize(context, (name) => this.#initializing.add(name));

    const { nodeWorkers = DEFAULT_WORKERS, nodeRefreshWorkers = nodeWorkers } = context.tuning;
    const loop = (name: string, workers: number, reconcile: Reconcile): ReconcileLoop =>
      new ReconcileLoop({ name, workers, reconcile: patiently(replanning(reconcile)) }, context);
    this.#initializing = loop("Nodes", nodeWorkers, (name, signal) => this.#initialize(name, signal));
    this.#refreshing = loop("node-refresh", nodeRefreshWorkers, (name, signal) => this.#refresh(name, signal));

    this.#delays = delayHistograms(context.metrics);

    this.#nodes = context.informers.of(nodes);
    this.#nodes.onChange((previous, current) => this.#notice(previous, current));
  }

  async run(signal: AbortSignal): Promise<void> {
    const refresh = { what: "Refreshing Nodes", intervalMs: this.#context.tuning.nodeStatusUpdateFrequencyMs };
    await Promise.all([
      periodically(refresh, this.#context, signal, () => {
        for (const node of this.#nodes.values()) if (isInitialized(node)) this.#refreshing.add(node.metadata.name);
      }),
      this.#initializing.run(signal),
      this.#refreshing.run(signal),
      this.#hooks.run(signal),
    ]);
  }

  async preview(node: Node, signal: AbortSignal): Promise<Foreseen> {
    if (!isManaged(node)) return untouched(node);
    const asking = { maxAgeMs: PREVIEW_MAX_AGE_MS, known: node.status.addresses };
    const lookup = await this.#instances.describe(identityOf(node), asking, signal);
    const { instance, addresses, problem } = planFromLookup(node, lookup);
    if (isInitialized(node)) return foresee(node, { addresses, edit: planUpkeep(node, instance), problems: [problem] });
    if (problem) return foresee(node, { problems: [problem] });
    const edit = planInitialization(node, instance, this.#context.config.nodeSync);
    return foresee(node, { addresses, edit }, `initialise it${ifHooksAllow(this.#hooks.namesFor(node, edit))}`);
  }

  #notice(previous: Node | undefined, current: Node | undefined): void {
    if (previous && !(current && isNew(current))) this.#hooks.forget(previous);
    if (previous && !current) {
      this.#warnings.clear(previous);
      this.#changedAt.delete(previous.metadata.name);
    }
    if (!current) return;
    const { name } = current.metadata;
    const changed = !previous || inputsOf(previous) !== inputsOf(current);
    if (changed) this.#changedAt.set(name, this.#context.clock.monotonic());
    if (!isInitialized(current) || this.#hooks.isShownOn(current)) this.#initializing.add(name);
    if (isInitialized(current) && changed && (!previous || isInitialized(previous))) this.#refreshing.add(name);
  }

  async #initialize(name: string, signal: AbortSignal): Promise<Outcome> {
    const asked = this.#nodes.get(name);
    if (asked && !isNew(asked)) await this.#hooks.release(asked, signal);
    if (!asked || !isNew(asked)) return done;
    const lookup = await this.#describe(asked, NEW_NODE_MAX_AGE_MS, signal);
    let node = this.#latest(asked);
    if (!node) return done;
    const { instance, addresses, problem } = planFromLookup(node, lookup);
    if (problem) return this.#hold(node, problem, signal);

    // Addresses come first: no pod starts on a Node without them, and after a crash the taint brings berth back.
    if (addresses) node = await this.#writer.setAddresses(node, addresses, signal);
    const edit = planInitialization(node, instance, this.#context.config.nodeSync);
    const passage = await this.#hooks.pass(node, edit, signal);
    // The hook that holds the Node brings it back to the queue.
    if (!passage) return done;
    node = await this.#writer.edit(passage.node, passage.edit, signal);
    this.#announce(node);
    for (const refusal of passage.problems) this.#warnings.raise(node, refusal);
    return done;
  }

  async #refresh(name: string, signal: AbortSignal): Promise<Outcome> {
    const asked = this.#nodes.get(name);
    if (!asked || !isInitialized(asked) || !isManaged(asked)) return done;
    // Half a period: all of one round share a listing, and the next round gets a new one.
    const lookup = await this.#describe(asked, this.#context.tuning.nodeStatusUpdateFrequencyMs / 2, signal);
    let node = this.#latest(asked);
    if (!node) return done;

    const { instance, addresses, problem } = planFromLookup(node, lookup);
    const edit = planUpkeep(node, instance);
    if (edit) node = await this.#writer.edit(node, edit, signal);
    if (problem) this.#warnings.raise(node, problem);
    else this.#warnings.clear(node);
    if (addresses) {
      await this.#writer.setAddresses(node, addresses, signal);
      const listed = addresses.map(({ address }) => address).join(",");
      this.#context.log.info("Updated a Node's addresses", { node: name, addresses: listed });
    }
    return done;
  }

  /** The answer is never older than the Node's latest change. */
  async #describe(node: Node, oldestMs: number, signal: AbortSignal): Promise<Lookup<InstanceDetails>> {
    const maxAgeMs = Math.min(oldestMs, this.#sinceChange(node));
    try {
      return await this.#instances.describe(identityOf(node), { maxAgeMs, known: node.status.addresses }, signal);
    } catch (error) {
      // A failed refresh harms no Node, and an event on each of thousands would say no more than the log does.
      const worthTelling = !isInitialized(node) && !signal.aborted && !(error instanceof RetryLaterError);
      if (worthTelling) this.#warnings.raise(node, lookupFailed(error));
      throw error;
    }
  }

  /**
   * The newest version of a Node, since others write to a new one many times while the cloud answers. Undefined if the
   * answer no longer fits it, which leaves it to a later pass.
   */
  #latest(asked: Node): Node | undefined {
    const node = this.#nodes.get(asked.metadata.name);
    return node && inputsOf(node) === inputsOf(asked) ? node : undefined;
  }

  /** The Node keeps its taint. The longer it has been stuck, the less often the cloud is asked. */
  async #hold(node: Node, problem: Problem, signal: AbortSignal): Promise<Outcome> {
    this.#warnings.raise(node, problem);
    await this.#hooks.release(node, signal);
    return wait(Math.min(Math.max(this.#sinceChange(node) / 2, RECHECK.minMs), RECHECK.maxMs), problem.reason);
  }

  #sinceChange(node: Node): number {
    const now = this.#context.clock.monotonic();
    return now - (this.#changedAt.get(node.metadata.name) ?? now);
  }

  #announce(node: Node): void {
    const { clock, events, log } = this.#context;
    const { name, creationTimestamp = "" } = node.metadata;
    const seconds = Math.max((clock.now() - Date.parse(creationTimestamp)) / 1000, 0);
    for (const delay of this.#delays) delay.observe(seconds);
    this.#warnings.clear(node);
    events.normal(node, "Synced", `Initialised from server ${node.spec.providerID}`);
    log.info("Initialised a Node", { node: name, providerID: node.spec.providerID });
  }
}

const isNew = (node: Node): boolean => !isInitialized(node) && isManaged(node);

/** All of a Node that calls for a new pass when it changes. Heartbeats are not among it. */
function inputsOf(node: Node): string {
  const { uid, annotations } = node.metadata;
  const state = [isInitialized(node), isManaged(node), laggingLabels(node)];
  return JSON.stringify([uid, node.spec.providerID, annotations?.[PROVIDED_NODE_IP], ...state]);
}

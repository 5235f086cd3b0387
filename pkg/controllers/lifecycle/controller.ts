import { RetryLaterError } from "../../cloudprovider/errors.ts";
import type { Instance, Instances, Lookup } from "../../cloudprovider/instances.ts";
import { isConflict, KubeError } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { describeError } from "../../observability/logger.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { BeforeDelete } from "../hooks/before-delete.ts";
import { type Foreseen, NodeOutlook } from "../node/outlook.ts";
import { lookupFailed } from "../node/problems.ts";
import { hasTaint, knownProviderID } from "../node/state.ts";
import { Warnings } from "../node/warnings.ts";
import { NodeWriter } from "../node/writer.ts";
import { replanning } from "../replanning.ts";
import { DeletionBudget } from "./budget.ts";
import { continues, type Evidence, isDue, type Look, locate, sourceOf, weigh } from "./evidence.ts";
import { registerWithheld } from "./metrics.ts";
import { type Action, isDown, planLifecycle, SHUTDOWN_TAINT } from "./plan.ts";
import { previewLifecycle } from "./preview.ts";

export const lifecycleController: ControllerDefinition = {
  name: "cloud-node-lifecycle-controller",
  alias: "cloud-node-lifecycle",
  component: "cloud-node-lifecycle-controller",
  account: "node-controller",
  create(context) {
    const { instances } = context.cloud;
    if (!instances) return { kind: "skipped", reason: "the cloud provider knows no instances" };
    const controller = new LifecycleController(context, instances);
    const preview = context.informers.view(NodeOutlook, context).add((all, signal) => controller.preview(all, signal));
    return { kind: "ready", run: (signal) => controller.run(signal), preview };
  },
};

const WORKERS = 8;
/** Up to this many servers are asked about one by one, which costs the cloud less than listing them all. */
const MOST_PROBES = 3;

/** A periodic survey gathers evidence on the Nodes that are down; a queue acts on it, Node by Node. */
class LifecycleController {
  readonly #context: ControllerContext;
  readonly #instances: Instances;
  readonly #nodes: Informer<Node>;
  readonly #writer: NodeWriter;
  readonly #warnings: Warnings;
  readonly #budget: DeletionBudget;
  readonly #hooks: BeforeDelete;
  readonly #loop: ReconcileLoop;
  /** By UID, and only for Nodes that are down. A new leader starts with none, and so waits in full. */
  readonly #evidence = new Map<string, Evidence>();

  constructor(context: ControllerContext, instances: Instances) {
    this.#context = context;
    this.#instances = instances;
    this.#writer = new NodeWriter(context);
    this.#warnings = new Warnings(context);
    this.#budget = new DeletionBudget(context.config.nodeLifecycle.maxDeletions, context.clock);
    const reconcile = replanning((name, signal) => this.#reconcile(name, signal));
    this.#loop = new ReconcileLoop({ name: "node-lifecycle", workers: WORKERS, reconcile }, context);
    this.#hooks = new BeforeDelete(context, (name) => this.#loop.add(name));

    this.#nodes = context.informers.of(nodes);
    registerWithheld(context.metrics, () => [...this.#nodes.values()].filter(isDown).map((node) => this.#plan(node)));
    this.#nodes.onChange((previous, current) => {
      if (previous && !isSameCase(previous, current)) {
        this.#dropCase(previous);
        this.#warnings.clear(previous);
      }
      if (current && (hasTaint(current, SHUTDOWN_TAINT) || this.#hooks.isShownOn(current))) {
        this.#loop.add(current.metadata.name);
      }
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const survey = { what: "Checking the servers of Nodes", intervalMs: this.#context.tuning.nodeMonitorPeriodMs };
    await Promise.all([
      periodically(survey, this.#context, signal, () => this.#survey(signal)),
      this.#loop.run(signal),
      this.#hooks.run(signal),
    ]);
  }

  preview(all: readonly Node[], signal: AbortSignal): Promise<Foreseen[]> {
    const hooksFor = (node: Node) => this.#hooks.namesFor(node);
    return previewLifecycle({ ...this.#context, instances: this.#instances, hooksFor }, all, signal);
  }

  async #survey(signal: AbortSignal): Promise<void> {
    const { clock, config } = this.#context;
    const { deleteNodes, confirmAfterMs } = config.nodeLifecycle;
    const down = [...this.#nodes.values()].filter(isDown);
    const began = clock.monotonic();
    const note = (node: Node, lookup: Lookup<Instance> | undefined, source: Look["source"]): void => {
      const { uid, name } = node.metadata;
      if (!lookup || !isSameCase(node, this.#nodes.get(name))) return;
      const look = { lookup, began, ended: clock.monotonic(), source };
      const earlier = this.#evidence.get(uid);
      const evidence = weigh(earlier, look, confirmAfterMs);
      if (!continues(earlier, evidence)) this.#hooks.forget(node);
      this.#evidence.set(uid, evidence);
      if (lookup.kind === "found") this.#warnings.clear(node);
      this.#loop.add(name);
    };
    const awaitsList = (node: Node): boolean =>
      deleteNodes &&
      isDue(this.#evidence.get(node.metadata.uid), began, confirmAfterMs) &&
      knownProviderID(node) !== undefined &&
      this.#withinCap(node) &&
      !this.#hooks.isWaiting(node);

    if (down.length <= MOST_PROBES && !down.some(awaitsList)) {
      await Promise.all(down.map(async (node) => note(node, await this.#probe(node, signal), "probe")));
      return;
    }
    const inventory = await this.#ask(down, signal, () => this.#instances.inventory(0, signal));
    if (!inventory) return;
    const source = sourceOf(inventory, this.#nodes.values());
    for (const node of down) note(node, await locate(node, (identity) => inventory.find(identity)), source);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<Outcome> {
    const cached = this.#nodes.get(name);
    if (!cached) return done;
    const node = await this.#hooks.show(cached, signal);
    const action = this.#plan(node);
    switch (action.kind) {
      case "none":
        break;
      case "warn":
        this.#warnings.raise(node, action.problem);
        break;
      case "taint":
      case "untaint": {
        await this.#writer.edit(node, { taints: action.taints }, signal);
        const change = action.kind === "taint" ? "Added" : "Removed";
        this.#context.log.info(`${change} the shutdown taint`, { node: name });
        break;
      }
      case "delete":
        await this.#askOrDelete(node, signal);
    }
    return done;
  }

  #plan(node: Node): Action {
    const policy = { ...this.#context.config.nodeLifecycle, paused: !this.#withinCap(node) };
    return planLifecycle(node, this.#evidence.get(node.metadata.uid), policy);
  }

  #withinCap(node: Node): boolean {
    const { size } = this.#nodes;
    return this.#budget.allows(node.metadata.uid, size) && this.#hooks.withinCap(node, size);
  }

  #dropCase(node: Node): void {
    this.#evidence.delete(node.metadata.uid);
    this.#hooks.forget(node);
    if (this.#hooks.isShownOn(this.#nodes.get(node.metadata.name) ?? node)) this.#loop.add(node.metadata.name);
  }

  /** A probe comes before every call to a hook, and another between the last allowance and the deletion. */
  async #askOrDelete(node: Node, signal: AbortSignal): Promise<void> {
    if (this.#hooks.isWaiting(node)) return;
    const allowed = this.#hooks.allows(node);
    if (!(await this.#isStillGone(node, signal))) return;
    // While the cloud answered, the case may have fallen, or other workers may have used up the cap.
    if (this.#plan(node).kind !== "delete") return;
    if (allowed && this.#hooks.allows(node)) await this.#delete(node, signal);
    else this.#hooks.ask(node);
  }

  /** A list can leave out a server that exists, as when one of Nova's cells is down, so the last word is a probe's. */
  async #isStillGone(node: Node, signal: AbortSignal): Promise<boolean> {
    if ((await this.#probe(node, signal))?.kind === "missing") return true;
    this.#dropCase(node);
    return false;
  }

  async #delete(node: Node, signal: AbortSignal): Promise<void> {
    const { kube, events, log } = this.#context;
    const { name, uid, resourceVersion } = node.metadata;
    this.#budget.spend(uid);
    try {
      // The version is that of a Node that was down: if it has turned Ready since, the API server refuses.
      await kube.delete(nodes, node.metadata, { uid, resourceVersion }, signal);
    } catch (error) {
      if (error instanceof KubeError && error.status < 500) this.#budget.refund(uid);
      if (isConflict(error) || signal.aborted) throw error;
      this.#dropCase(node);
      this.#warnings.raise(node, {
        reason: "DeletingNodeFailed",
        message: "Cannot delete the Node, whose server is gone. Check that berth's role may delete Nodes",
        detail: describeError(error),
      });
      return;
    }
    const providerID = knownProviderID(node);
    this.#dropCase(node);
    events.normal(node, "DeletingNode", `Deleting the Node, because its server ${providerID} no longer exists`);
    log.info("Deleted a Node whose server is gone", { node: name, providerID });
  }

  #probe(node: Node, signal: AbortSignal): Promise<Lookup<Instance> | undefined> {
    return this.#ask([node], signal, () => locate(node, (identity) => this.#instances.probe(identity, signal)));
  }

  /** Undefined if the cloud gave no answer. What a troubled cloud said before is not trusted either. */
  async #ask<T>(about: readonly Node[], signal: AbortSignal, question: () => Promise<T>): Promise<T | undefined> {
    try {
      return await question();
    } catch (error) {
      signal.throwIfAborted();
      for (const node of about) {
        this.#dropCase(node);
        if (!(error instanceof RetryLaterError)) this.#warnings.raise(node, lookupFailed(error));
      }
      return undefined;
    }
  }
}

/** Whether what was learnt about a Node that was down still holds for its later version. */
function isSameCase(earlier: Node, later: Node | undefined): boolean {
  return (
    later?.metadata.uid === earlier.metadata.uid && isDown(later) && knownProviderID(later) === knownProviderID(earlier)
  );
}

import { Counter, Gauge } from "prom-client";
import type { Instances, Inventory } from "../../cloudprovider/instances.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { PREVIEW_MAX_AGE_MS } from "../forecasts.ts";
import { type Foreseen, NodeOutlook } from "../node/outlook.ts";
import { foresee } from "../node/preview.ts";
import { identityOf, isInitialized, isManaged } from "../node/state.ts";
import { NodeWriter } from "../node/writer.ts";
import { replanning } from "../replanning.ts";
import { planSync, type SyncPlan } from "./plan.ts";
import { readOwned } from "./record.ts";
import { ProblemReport } from "./report.ts";

export const nodeSyncController: ControllerDefinition = {
  name: "node-sync-controller",
  alias: "node-sync",
  accompanies: "cloud-node",
  component: "node-sync-controller",
  account: "node-controller",
  create(context) {
    const { instances } = context.cloud;
    if (!context.config.nodeSync.enabled) return { kind: "skipped", reason: "nodeSync.enabled is not set" };
    if (!instances?.offersEntries) {
      return { kind: "skipped", reason: "the cloud provider offers no labels, annotations or taints" };
    }
    const controller = new NodeSyncController(context, instances);
    const preview = context.informers.view(NodeOutlook, context).add((all, signal) => controller.preview(all, signal));
    return { kind: "ready", run: (signal) => controller.run(signal), preview };
  },
};

const WORKERS = 8;

/** Keeps initialised Nodes in step with their machines. The first sync is part of initialisation. */
class NodeSyncController {
  readonly #context: ControllerContext;
  readonly #instances: Instances;
  readonly #nodes: Informer<Node>;
  readonly #writer: NodeWriter;
  readonly #report: ProblemReport;
  readonly #loop: ReconcileLoop;
  readonly #writes: Counter;
  readonly #listedAt: Gauge;
  /** Undefined while the cloud does not answer. */
  #inventory: Inventory | undefined;
  /** UIDs of Nodes initialised since the inventory was asked for. It could undo their first sync, which is newer. */
  readonly #newcomers = new Set<string>();

  constructor(context: ControllerContext, instances: Instances) {
    this.#context = context;
    this.#instances = instances;
    this.#writer = new NodeWriter(context);
    this.#report = new ProblemReport(context);
    this.#writes = new Counter({
      name: "berth_node_sync_writes_total",
      help: "Writes that brought an initialised Node in step with its server.",
      registers: [context.metrics],
    });
    this.#listedAt = new Gauge({
      name: "berth_node_sync_last_list_timestamp_seconds",
      help: "When sync last had a whole list of servers.",
      registers: [context.metrics],
    });
    const reconcile = replanning((name, signal) => this.#reconcile(name, signal));
    this.#loop = new ReconcileLoop({ name: "node-sync", workers: WORKERS, reconcile }, context);
    this.#nodes = context.informers.of(nodes);
    this.#nodes.onChange((previous, current) => this.#notice(previous, current));
  }

  async run(signal: AbortSignal): Promise<void> {
    const poll = { what: "Listing servers to sync Nodes", intervalMs: this.#context.config.nodeSync.intervalMs };
    await Promise.all([periodically(poll, this.#context, signal, () => this.#poll(signal)), this.#loop.run(signal)]);
  }

  async preview(all: readonly Node[], signal: AbortSignal): Promise<Foreseen[]> {
    const inventory = await this.#instances.inventory(PREVIEW_MAX_AGE_MS, signal);
    return all.map((node) => foresee(node, this.#plan(node, inventory) ?? {}));
  }

  #notice(previous: Node | undefined, current: Node | undefined): void {
    const earlier = previous?.metadata.uid === current?.metadata.uid ? previous : undefined;
    if (previous && !earlier) {
      this.#report.update(previous, []);
      this.#newcomers.delete(previous.metadata.uid);
    }
    if (!current || !isInitialized(current) || (earlier && isInitialized(earlier))) return;
    this.#newcomers.add(current.metadata.uid);
    // The first sync has replaced a bad record, so no later pass can tell of it.
    const problem = earlier && readOwned(earlier, this.#context.config.nodeSync).problem;
    if (problem) this.#report.update(current, [problem]);
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const { clock, config } = this.#context;
    const waiting = [...this.#newcomers];
    // Half a period: another controller's listing serves, and the last pass's own does not.
    const maxAgeMs = waiting.length > 0 ? 0 : config.nodeSync.intervalMs / 2;
    try {
      this.#inventory = await this.#instances.inventory(maxAgeMs, signal);
    } catch (error) {
      this.#inventory = undefined;
      throw error;
    }
    this.#listedAt.set(clock.now() / 1000);
    for (const uid of waiting) this.#newcomers.delete(uid);
    for (const node of this.#nodes.values()) this.#loop.add(node.metadata.name);
  }

  /** Undefined while it is unknown what the Node should have. */
  #plan(node: Node, inventory: Inventory | undefined): SyncPlan | undefined {
    if (!isInitialized(node)) return undefined;
    if (!isManaged(node)) return { edit: undefined, problems: [] };
    // Unknown is not empty. Why a Node has no server is for the node controller to say.
    const lookup = inventory?.find(identityOf(node));
    if (lookup?.kind !== "found" || !lookup.instance.entries) return undefined;
    return planSync(node, lookup.instance.entries, this.#context.config.nodeSync);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<Outcome> {
    const node = this.#nodes.get(name);
    if (!node || this.#newcomers.has(node.metadata.uid)) return done;
    const plan = this.#plan(node, this.#inventory);
    if (!plan) return done;
    const { edit, problems } = plan;
    this.#report.update(node, problems);
    if (edit) {
      await this.#writer.edit(node, edit, signal);
      this.#writes.inc();
      this.#context.log.info("Synced a Node with its server", { node: name, changed: Object.keys(edit).join(",") });
    }
    return done;
  }
}

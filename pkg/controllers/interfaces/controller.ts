import { isDeepStrictEqual } from "node:util";
import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import { interfacePolicies, nodeInterfaceSets } from "../../apis/resources.ts";
import type { Interfaces } from "../../cloudprovider/interfaces.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { fillIfInstalled, untilInstalled } from "../installed.ts";
import { NodeOutlook } from "../node/outlook.ts";
import { Warnings } from "../node/warnings.ts";
import { replanning } from "../replanning.ts";
import { CloudView } from "./cloud-view.ts";
import { registerSlotMetrics } from "./metrics.ts";
import { Policies } from "./policy/policies.ts";
import { retainedSlotsOf } from "./policy/wanted.ts";
import { previewInterfaces } from "./preview.ts";
import { Reconciler } from "./reconciler.ts";
import { type Caches, inputsOf, Roster } from "./roster.ts";
import { Sweeper } from "./sweep.ts";
import { SetWriter } from "./writer.ts";

const POLICIES = { what: "Interface policies", kinds: [interfacePolicies, nodeInterfaceSets] };

export const interfaceController: ControllerDefinition = {
  name: "node-interface-controller",
  alias: "interfaces",
  implied: true,
  component: "node-interface-controller",
  create(context) {
    const { informers, cloud } = context;
    const { interfaces } = cloud;
    if (!interfaces) return { kind: "skipped", reason: "the cloud provider offers no secondary interfaces" };
    const nodeCache = informers.of(nodes);
    // To ask for a cache is to start its watch, which must wait for the CRDs.
    const caches = (): Caches => ({
      nodes: nodeCache,
      sets: informers.optional(nodeInterfaceSets),
      policies: informers.optional(interfacePolicies),
    });
    const run = async (signal: AbortSignal): Promise<void> => {
      await untilInstalled(context, signal, POLICIES);
      await new InterfaceController(context, interfaces, caches()).run(signal);
    };
    const outlook = informers.view(NodeOutlook, context);
    const preview = async (signal: AbortSignal) => {
      const skipped = await fillIfInstalled(context, signal, POLICIES);
      if (skipped) return skipped;
      return previewInterfaces(
        { ...context, interfaces, caches: caches(), nodes: await outlook.nodes(signal) },
        signal,
      );
    };
    return { kind: "ready", run, preview };
  },
};

const RESYNC_MS = 5 * 60_000;
/** A pass spends its time waiting for the cloud to attach. */
const WORKERS = 16;

/** Decides when each Node gets a pass. */
class InterfaceController {
  readonly #context: ControllerContext;
  readonly #caches: Caches;
  readonly #view: CloudView;
  readonly #policies: Policies;
  readonly #roster: Roster;
  readonly #warnings: Warnings;
  readonly #advice: Warnings;
  readonly #reconciler: Reconciler;
  readonly #sweeper: Sweeper;
  readonly #passes: ReconcileLoop;
  readonly #resyncs: ReconcileLoop;
  /** The names whose agent has prompted a look at the cloud since the last resync. */
  readonly #prompted = new Set<string>();

  constructor(context: ControllerContext, interfaces: Interfaces, caches: Caches) {
    const view = new CloudView(interfaces);
    const wants = new Policies(context, {
      ...caches,
      interfaces: {
        canonical: (providerID) => interfaces.canonical(providerID),
        resolve: (request, signal) => interfaces.resolve(request, signal),
        // A leftover port that a deleted policy finds is then known to the pass that it asks for.
        list: (signal) => view.list(signal),
      },
    });
    const roster = new Roster(context.kube, caches, interfaces, wants);
    const [writer, warnings, advice] = [
      new SetWriter(context, caches.sets),
      new Warnings(context),
      new Warnings(context),
    ];
    this.#context = context;
    this.#caches = caches;
    this.#view = view;
    this.#policies = wants;
    this.#roster = roster;
    this.#warnings = warnings;
    this.#advice = advice;
    this.#reconciler = new Reconciler({ context, caches, interfaces, view, wants, roster, writer, warnings, advice });
    this.#sweeper = new Sweeper(context, interfaces, roster);
    registerSlotMetrics(context.metrics, caches.sets);

    // Without a listing every Node would need a look of its own. The first resync queues them all.
    const pass = replanning(async (name, signal) => (view.hasListed ? this.#reconciler.reconcile(name, signal) : done));
    this.#passes = new ReconcileLoop({ name: "Interfaces", workers: WORKERS, reconcile: patiently(pass) }, context);
    const reconcile = patiently((_key, signal) => this.#resync(signal));
    const backoff = { initialMs: 1000, maxMs: RESYNC_MS };
    this.#resyncs = new ReconcileLoop({ name: "InterfaceResync", workers: 1, reconcile, backoff }, context);

    wants.onChange((name) => this.#wantsChanged(name));
    caches.nodes.onChange((previous, current) => this.#nodeChanged(previous, current));
    caches.sets.onChange((previous, current) => this.#setChanged(previous, current));
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#context.log.info("Serving interface policies");
    const every = { what: "Checking interfaces", intervalMs: RESYNC_MS };
    await Promise.all([
      periodically(every, this.#context, signal, () => this.#resyncs.add("all")),
      ...[this.#resyncs, this.#passes, this.#policies].map((part) => part.run(signal)),
    ]);
  }

  async #resync(signal: AbortSignal): Promise<Outcome> {
    const listing = await this.#view.list(signal);
    this.#prompted.clear();
    const { nodes, sets, policies } = this.#caches;
    for (const { metadata } of [...sets.values(), ...nodes.values()]) this.#passes.add(metadata.name);
    await this.#sweeper.sweep(listing, retainedSlotsOf(policies.values()), signal);
    return done;
  }

  #wantsChanged(name: string): void {
    this.#reconciler.hasten(name);
    this.#passes.add(name);
  }

  #nodeChanged(previous: Node | undefined, current: Node | undefined): void {
    if (isDeepStrictEqual(inputsOf(previous), inputsOf(current))) return;
    if (current) return this.#wantsChanged(current.metadata.name);
    if (!previous) return;
    this.#warnings.clear(previous);
    this.#advice.clear(previous);
    // Most Nodes go because their server has.
    const set = this.#caches.sets.get(previous.metadata.name);
    if (set) this.#doubt(set);
    this.#passes.add(previous.metadata.name);
  }

  #setChanged(previous: NodeInterfaceSet | undefined, current: NodeInterfaceSet | undefined): void {
    const set = current ?? previous;
    if (!set) return;
    const { name } = set.metadata;
    if (!current) this.#warnings.clear(set);
    if (previous && current && lostLink(previous, current) && !this.#prompted.has(name)) {
      this.#prompted.add(name);
      this.#doubt(current);
    }
    this.#passes.add(name);
  }

  #doubt(set: NodeInterfaceSet): void {
    const providerID = this.#roster.serverOf(set);
    if (providerID) this.#view.learn(providerID, undefined);
  }
}

/** The first sign of a port that was detached or deleted by hand. */
function lostLink(previous: NodeInterfaceSet, current: NodeInterfaceSet): boolean {
  const ports = ({ status }: NodeInterfaceSet, phase: string) =>
    (status?.links ?? []).filter((link) => link.phase === phase).map(({ portID }) => portID);
  const configured = new Set(ports(previous, "Configured"));
  return ports(current, "Missing").some((portID) => configured.has(portID));
}

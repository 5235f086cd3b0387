import { isDeepStrictEqual } from "node:util";
import type { NodeInterfaceSet, PortStatus, SetInterface } from "../../apis/node-interface-set.ts";
import { interfacesFinalizer, nodeInterfaceSets } from "../../apis/resources.ts";
import type { Patch } from "../../kube/client.ts";
import { isConflict, KubeError } from "../../kube/errors.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { asOwner } from "../../kube/resources.ts";
import type { ControllerContext } from "../controller.ts";
import { hasFinalizer } from "./finalizer.ts";
import type { Readiness } from "./status.ts";

type Context = Pick<ControllerContext, "kube" | "clock" | "cluster">;

/** How Kubernetes refuses a create whose CRD is being deleted (403, or 405 in older versions), or that admission denies. */
const REFUSALS = new Set([400, 403, 405, 422]);

/** Writes only differences, and each on the version of the set that it was planned on. */
export class SetWriter {
  readonly #context: Context;
  readonly #sets: Informer<NodeInterfaceSet>;

  constructor(context: Context, sets: Informer<NodeInterfaceSet>) {
    this.#context = context;
    this.#sets = sets;
  }

  async create(node: Node, providerID: string, interfaces: readonly SetInterface[], signal: AbortSignal) {
    const { kube, cluster } = this.#context;
    const metadata = { name: node.metadata.name, finalizers: [interfacesFinalizer], ownerReferences: [asOwner(node)] };
    const spec = { clusterID: cluster.id, providerID, interfaces };
    const set = await kube.create(nodeInterfaceSets, { metadata, spec }, signal);
    this.#sets.observe(set);
    return set;
  }

  /**
   * Why a set that still exists could not be made again, if it could not. The API server looks at the name last, so a
   * conflict means that nothing else stands in the way.
   */
  async obstacleToRemaking(
    node: Node,
    { spec }: NodeInterfaceSet,
    signal: AbortSignal,
  ): Promise<KubeError | undefined> {
    try {
      await this.create(node, spec.providerID, spec.interfaces, signal);
    } catch (error) {
      if (error instanceof KubeError && REFUSALS.has(error.status)) return error;
      if (!isConflict(error)) throw error;
    }
    return undefined;
  }

  /** Restores the finalizer, and hands the set to a Node that has returned before the garbage collector came. */
  async claim(set: NodeInterfaceSet, node: Node | undefined, signal: AbortSignal): Promise<NodeInterfaceSet> {
    const { deletionTimestamp, ownerReferences, finalizers = [] } = set.metadata;
    const heir = node && !ownerReferences?.some(({ uid }) => uid === node.metadata.uid) ? node : undefined;
    if (deletionTimestamp || (hasFinalizer(set) && !heir)) return set;
    const metadata = {
      finalizers: [...new Set([...finalizers, interfacesFinalizer])],
      ...(heir && { ownerReferences: [asOwner(heir)] }),
    };
    return this.#patch(set, { body: { metadata } }, signal);
  }

  async record(set: NodeInterfaceSet, interfaces: readonly SetInterface[], signal: AbortSignal) {
    if (isDeepStrictEqual(set.spec.interfaces, interfaces)) return set;
    return this.#patch(set, { body: { spec: { interfaces } } }, signal);
  }

  async report(set: NodeInterfaceSet, ports: readonly PortStatus[], ready: Readiness, signal: AbortSignal) {
    const { generation: observedGeneration } = set.metadata;
    const shown = set.status?.conditions?.find(({ type }) => type === "Ready");
    const since = shown?.status === ready.status ? shown.lastTransitionTime : undefined;
    const lastTransitionTime = since ?? new Date(this.#context.clock.now()).toISOString();
    const conditions = [{ type: "Ready", ...ready, lastTransitionTime, observedGeneration }];
    const status = { observedGeneration, ports, conditions };
    if (isDeepStrictEqual({ ...set.status, ...status }, set.status)) return set;
    return this.#patch(set, { subresource: "status", body: { status } }, signal);
  }

  /** For a set that has nothing left to guard, or whose entries move to its successor. */
  async remove(set: NodeInterfaceSet, signal: AbortSignal): Promise<void> {
    const finalizers = set.metadata.finalizers?.filter((name) => name !== interfacesFinalizer);
    const { metadata } = hasFinalizer(set)
      ? await this.#patch(set, { body: { metadata: { finalizers } } }, signal)
      : set;
    if (!metadata.deletionTimestamp) await this.#context.kube.delete(nodeInterfaceSets, metadata, metadata, signal);
  }

  /** The agent may have reported meanwhile, which changes nothing that the controller writes from. */
  latest(set: NodeInterfaceSet): NodeInterfaceSet {
    const { uid, generation, name } = set.metadata;
    const cached = this.#sets.get(name);
    return cached?.metadata.uid === uid && cached.metadata.generation === generation ? cached : set;
  }

  async #patch(
    { metadata: { name, resourceVersion } }: NodeInterfaceSet,
    patch: Pick<Patch, "subresource"> & {
      readonly body: Readonly<Partial<Record<"metadata" | "spec" | "status", object>>>;
    },
    signal: AbortSignal,
  ): Promise<NodeInterfaceSet> {
    const body = { ...patch.body, metadata: { ...patch.body.metadata, resourceVersion } };
    const set = await this.#context.kube.patch(nodeInterfaceSets, { name }, { ...patch, type: "merge", body }, signal);
    this.#sets.observe(set);
    return set;
  }
}

import type { Patch } from "../../kube/client.ts";
import type { Condition, Node, NodeAddress, Taint } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import type { ControllerContext } from "../controller.ts";

/** One write to a Node. Labels and annotations are merged in, and null removes one; `taints` is the whole new list. */
export interface NodeEdit {
  readonly providerID?: string | undefined;
  readonly labels?: Readonly<Record<string, string | null>>;
  readonly annotations?: Readonly<Record<string, string | null>>;
  readonly taints?: readonly Taint[];
}

/** Every write names the version that it was planned on, so it can undo nobody's change and hit no namesake. */
export class NodeWriter {
  readonly #context: Pick<ControllerContext, "kube" | "informers">;

  constructor(context: Pick<ControllerContext, "kube" | "informers">) {
    this.#context = context;
  }

  edit(node: Node, { providerID, labels, annotations, taints }: NodeEdit, signal: AbortSignal): Promise<Node> {
    const metadata = { resourceVersion: node.metadata.resourceVersion, labels, annotations };
    return this.#patch(node, { type: "merge", body: { metadata, spec: { providerID, taints } } }, signal);
  }

  /** A merge patch, because a strategic one would match addresses by their type, which is not unique. */
  setAddresses(node: Node, addresses: readonly NodeAddress[], signal: AbortSignal): Promise<Node> {
    const body = { metadata: { resourceVersion: node.metadata.resourceVersion }, status: { addresses } };
    return this.#patch(node, { type: "merge", subresource: "status", body }, signal);
  }

  /** A strategic patch, which matches conditions by their type and leaves the others as they are. */
  setCondition(node: Node, condition: Condition, signal: AbortSignal): Promise<Node> {
    const body = { metadata: { resourceVersion: node.metadata.resourceVersion }, status: { conditions: [condition] } };
    return this.#patch(node, { type: "strategic", subresource: "status", body }, signal);
  }

  removeCondition(node: Node, type: string, signal: AbortSignal): Promise<Node> {
    const conditions = [{ type, $patch: "delete" }];
    const body = { metadata: { resourceVersion: node.metadata.resourceVersion }, status: { conditions } };
    return this.#patch(node, { type: "strategic", subresource: "status", body }, signal);
  }

  async #patch(node: Node, patch: Patch, signal: AbortSignal): Promise<Node> {
    const written = await this.#context.kube.patch(nodes, node.metadata, patch, signal);
    this.#context.informers.of(nodes).observe(written);
    return written;
  }
}

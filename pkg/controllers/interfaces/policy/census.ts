import type { InterfacePolicy } from "../../../apis/interface-policy.ts";
import type { NodeInterfaceSet } from "../../../apis/node-interface-set.ts";
import type { Interfaces } from "../../../cloudprovider/interfaces.ts";
import type { Node } from "../../../kube/objects.ts";
import { selects } from "../../../kube/selector.ts";
import { isManaged } from "../../node/state.ts";
import { type Lag, lagOf } from "./lag.ts";
import { policyOf } from "./wanted.ts";

/** How the Nodes stand with one generation of a policy. It is told of each change, so a change costs one Node's worth. */
export class Census {
  readonly #policy: InterfacePolicy;
  readonly #cloud: Pick<Interfaces, "canonical">;
  readonly #matched = new Set<string>();
  readonly #lagging = new Map<string, Lag>();
  readonly #holders = new Set<string>();
  readonly #unmanagedHolders = new Set<string>();

  constructor(policy: InterfacePolicy, cloud: Pick<Interfaces, "canonical">) {
    this.#policy = policy;
    this.#cloud = cloud;
  }

  /** The selected Nodes, without those that berth never serves. */
  get matched(): ReadonlySet<string> {
    return this.#matched;
  }

  /** The matched Nodes that are not ready. */
  get lagging(): ReadonlyMap<string, Lag> {
    return this.#lagging;
  }

  /** The sets that name a slot of the policy, whether or not their Nodes match or exist. */
  get holders(): ReadonlySet<string> {
    return this.#holders;
  }

  /** The holders that release nothing, as their Nodes are labelled unmanaged. */
  get unmanagedHolders(): ReadonlySet<string> {
    return this.#unmanagedHolders;
  }

  /** Takes in the Node and the set of one name. Returns whether they concern the policy, or did until now. */
  count(name: string, node: Node | undefined, set: NodeInterfaceSet | undefined): boolean {
    const concerned = [this.#matched.delete(name), this.#holders.delete(name)].includes(true);
    this.#lagging.delete(name);
    this.#unmanagedHolders.delete(name);
    const policy = this.#policy;
    if (node && this.#isServed(node) && selects(policy.spec.nodeSelector, node.metadata.labels)) {
      this.#matched.add(name);
      const lag = lagOf(policy, node, set, this.#cloud);
      if (lag) this.#lagging.set(name, lag);
    }
    // Not `status.links`: an agent must not be able to keep a policy from going.
    const slots = [...(set?.spec.interfaces ?? []), ...(set?.status?.ports ?? [])];
    if (slots.some(({ slot }) => policyOf(slot) === policy.metadata.name)) this.#holders.add(name);
    if (this.#holders.has(name) && node && !isManaged(node)) this.#unmanagedHolders.add(name);
    return concerned || this.#matched.has(name) || this.#holders.has(name);
  }

  /** A Node without a providerID may yet turn out to be of this cloud. */
  #isServed(node: Node): boolean {
    const { providerID } = node.spec;
    return isManaged(node) && (!providerID || this.#cloud.canonical(providerID) !== undefined);
  }
}

import type { Node } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import { DeletionBudget } from "../lifecycle/budget.ts";
import { knownProviderID } from "../node/state.ts";
import { NodeWriter } from "../node/writer.ts";
import { HookChain, type Turn } from "./chain.ts";
import { HoldCondition } from "./condition.ts";
import type { Hook } from "./hook.ts";

/** The `beforeDelete` hooks, as the lifecycle controller needs them. */
export class BeforeDelete {
  readonly #context: ControllerContext;
  readonly #chain: HookChain;
  readonly #condition: HoldCondition;
  /**
   * A hook may take a machine apart when it is asked, so the cap limits the Nodes that it hears of, too. Each has a
   * count of its own, so that the Nodes that it holds use up nobody else's.
   */
  readonly #budgets = new Map<Hook, DeletionBudget>();

  constructor(context: ControllerContext, wake: (node: string) => void) {
    this.#context = context;
    this.#chain = new HookChain("beforeDelete", context, wake);
    this.#condition = new HoldCondition("beforeDelete", new NodeWriter(context), context.clock);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#chain.run(signal);
  }

  /** The names of the hooks that the Node would meet. */
  namesFor(node: Node): string[] {
    return this.#chain.namesFor(node.metadata.labels);
  }

  allows(node: Node): boolean {
    return this.#turn(node) === undefined;
  }

  /** Whether it is for a hook or the clock to move next, so that checking the Node's server closely is of no use. */
  isWaiting(node: Node): boolean {
    const kind = this.#turn(node)?.standing.kind;
    return kind === "calling" || kind === "resting";
  }

  withinCap(node: Node, nodeCount: number): boolean {
    const turn = this.#turn(node);
    return turn?.standing.kind !== "unasked" || this.#budgetOf(turn.hook).allows(node.metadata.uid, nodeCount);
  }

  /** Only for a Node that would be deleted now if there were no hooks. */
  ask(node: Node): void {
    const turn = this.#turn(node);
    if (turn?.standing.kind === "unasked") this.#budgetOf(turn.hook).spend(node.metadata.uid);
    turn?.hook.ask(turn.subject);
  }

  /** The case for deleting the Node has fallen, and what the hooks said falls with it. */
  forget(node: Node): void {
    this.#chain.forget(node.metadata.uid);
  }

  isShownOn(node: Node): boolean {
    return this.#condition.isOn(node);
  }

  /** Makes the Node's condition say who holds it, and gives the Node as it then is. */
  show(node: Node, signal: AbortSignal): Promise<Node> {
    const hold = this.#turn(node)?.standing.hold;
    return hold ? this.#condition.show(node, hold, signal) : this.#condition.clear(node, signal);
  }

  #turn(node: Node): Turn | undefined {
    const { metadata, spec } = node;
    const providerID = knownProviderID(node) ?? "";
    return this.#chain.turn({ node, providerID, labels: metadata.labels ?? {}, taints: spec.taints ?? [] });
  }

  #budgetOf(hook: Hook): DeletionBudget {
    const { config, clock } = this.#context;
    const budget = this.#budgets.get(hook) ?? new DeletionBudget(config.nodeLifecycle.maxDeletions, clock);
    this.#budgets.set(hook, budget);
    return budget;
  }
}

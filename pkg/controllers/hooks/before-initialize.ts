import type { Node } from "../../kube/objects.ts";
import { merged } from "../../runtime/merged.ts";
import type { ControllerContext } from "../controller.ts";
import type { Problem } from "../node/problems.ts";
import { type NodeEdit, NodeWriter } from "../node/writer.ts";
import { extend } from "./additions.ts";
import { HookChain } from "./chain.ts";
import { HoldCondition } from "./condition.ts";
import { printable, type Subject } from "./protocol.ts";

/** A Node that every hook has allowed, the write that initialises it, and what to warn of once that is done. */
export interface Passage {
  readonly node: Node;
  readonly edit: NodeEdit;
  readonly problems: readonly Problem[];
}

const LONGEST_PROBLEM = 512;

/** The `beforeInitialize` hooks, as the node controller needs them. */
export class BeforeInitialize {
  readonly #context: ControllerContext;
  readonly #chain: HookChain;
  readonly #condition: HoldCondition;

  constructor(context: ControllerContext, wake: (node: string) => void) {
    this.#context = context;
    this.#chain = new HookChain("beforeInitialize", context, wake);
    this.#condition = new HoldCondition("beforeInitialize", new NodeWriter(context), context.clock);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#chain.run(signal);
  }

  /** Gives `edit` with what the hooks add, or undefined while one holds the Node. It never waits for a hook. */
  async pass(node: Node, edit: NodeEdit, signal: AbortSignal): Promise<Passage | undefined> {
    const planned = afterEdit(node, edit);
    const problems: Problem[] = [];
    let allowed = planned;
    const turn = this.#chain.turn(planned, (subject, additions, { config: { name, url } }) => {
      const extended = extend(subject, additions, this.#context.config.nodeSync);
      const [first, ...others] = extended.problems;
      if (first !== undefined) {
        const more = others.length > 0 ? ` ${others.length} more were left out.` : "";
        const message = `The hook "${name}" could not add everything. ${printable(first, url, LONGEST_PROBLEM)}${more}`;
        problems.push({ reason: "HookAdditionRefused", message });
      }
      allowed = extended.subject;
      return allowed;
    });
    if (turn) {
      turn.hook.ask(turn.subject);
      if (turn.standing.hold) await this.#condition.show(node, turn.standing.hold, signal);
      return undefined;
    }
    const added = Object.entries(allowed.labels).filter(([key]) => !Object.hasOwn(planned.labels, key));
    return {
      // The condition goes first, so that no Node that takes pods says that it is held.
      node: await this.#condition.clear(node, signal),
      edit: { ...edit, labels: { ...edit.labels, ...Object.fromEntries(added) }, taints: allowed.taints },
      problems,
    };
  }

  /** The names of the hooks that `pass` would ask, as far as that does not depend on their answers. */
  namesFor(node: Node, edit: NodeEdit): string[] {
    return this.#chain.namesFor(afterEdit(node, edit).labels);
  }

  /** The Node is no longer about to be initialised, and what the hooks said lapses. */
  forget(node: Node): void {
    this.#chain.forget(node.metadata.uid);
  }

  /** Forgets the Node, and takes its condition away. */
  async release(node: Node, signal: AbortSignal): Promise<void> {
    this.forget(node);
    await this.#condition.clear(node, signal);
  }

  isShownOn(node: Node): boolean {
    return this.#condition.isOn(node);
  }
}

function afterEdit(node: Node, { providerID = "", labels, taints = [] }: NodeEdit): Subject {
  return { node, providerID, labels: merged(node.metadata.labels, labels), taints };
}

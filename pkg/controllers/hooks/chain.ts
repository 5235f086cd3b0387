import type { HookPoint } from "../../config/berth/hooks.ts";
import { selects } from "../../kube/selector.ts";
import { WebhookClient } from "../../webhook/client.ts";
import type { ControllerContext } from "../controller.ts";
import { Hook, type HookContext, type Standing } from "./hook.ts";
import type { Additions, Subject } from "./protocol.ts";

/** The first hook that has not allowed a Node, and the Node as that hook sees it. */
export interface Turn {
  readonly hook: Hook;
  readonly standing: Standing;
  readonly subject: Subject;
}

/** The hooks of one point. A Node meets those that select it one after the other. */
export class HookChain {
  readonly #hooks: readonly Hook[];

  constructor(
    point: HookPoint,
    context: HookContext & Pick<ControllerContext, "config">,
    wake: (node: string) => void,
  ) {
    this.#hooks = (context.config.hooks?.[point] ?? []).map(
      (config) => new Hook({ point, config, client: new WebhookClient(config, context), wake }, context),
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#hooks.map((hook) => hook.run(signal)));
  }

  /** Undefined once every hook has allowed the Node. `add` gives the Node that the hooks after an allowance see. */
  turn(first: Subject, add?: (subject: Subject, additions: Additions, hook: Hook) => Subject): Turn | undefined {
    let subject = first;
    for (const hook of this.#hooks) {
      if (!selects(hook.config.nodeSelector, subject.labels)) {
        hook.forget(subject.node.metadata.uid);
        continue;
      }
      const standing = hook.standing(subject);
      if (standing.kind !== "allowed") return { hook, standing, subject };
      subject = add?.(subject, standing.additions, hook) ?? subject;
    }
    return undefined;
  }

  namesFor(labels: Subject["labels"] | undefined): string[] {
    return this.#hooks.flatMap(({ config }) => (selects(config.nodeSelector, labels) ? config.name : []));
  }

  forget(uid: string): void {
    for (const hook of this.#hooks) hook.forget(uid);
  }
}

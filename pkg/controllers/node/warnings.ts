import type { KubeObject } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import type { Problem } from "./problems.ts";

/** Events expire after an hour, and a lasting problem should still show in `kubectl describe node`. */
const REPEAT_AFTER_MS = 30 * 60_000;

type Context = Pick<ControllerContext, "clock" | "events" | "log">;

/** Tells of a Node's problem when it arises, and not again on every pass that finds it. */
export class Warnings {
  readonly #context: Context;
  /** By the Node's UID, then by reason. */
  readonly #told = new Map<string, Map<string, { readonly message: string; readonly at: number }>>();

  constructor(context: Context) {
    this.#context = context;
  }

  raise(node: KubeObject, { reason, message, detail }: Problem): void {
    const { clock, events, log } = this.#context;
    const told = this.#told.get(node.metadata.uid) ?? new Map<string, { message: string; at: number }>();
    const last = told.get(reason);
    if (last?.message === message && clock.monotonic() - last.at < REPEAT_AFTER_MS) return;
    this.#told.set(node.metadata.uid, told.set(reason, { message, at: clock.monotonic() }));
    const text = detail === undefined ? message : `${message}: ${detail}`;
    events.warning(node, reason, text);
    log.warn(text, { node: node.metadata.name, reason });
  }

  /** The Node is well or gone, so its next problem is news. */
  clear(node: KubeObject): void {
    this.#told.delete(node.metadata.uid);
  }
}

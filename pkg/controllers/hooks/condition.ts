import type { HookPoint } from "../../config/berth/hooks.ts";
import type { Node } from "../../kube/objects.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { NodeWriter } from "../node/writer.ts";

/** Who holds a Node and why. */
export interface Hold {
  readonly reason: "HookPending" | "HookDeferred" | "HookFailed";
  readonly message: string;
}

export const HOLD_CONDITIONS: Readonly<Record<HookPoint, string>> = {
  beforeInitialize: "berth-ccm.dev/InitializationHeld",
  beforeDelete: "berth-ccm.dev/DeletionHeld",
};

/** The condition that a Node has while it is held. It exists without hooks too, to clear what an earlier run left. */
export class HoldCondition {
  readonly #type: string;
  readonly #writer: NodeWriter;
  readonly #clock: Clock;

  constructor(point: HookPoint, writer: NodeWriter, clock: Clock) {
    this.#type = HOLD_CONDITIONS[point];
    this.#writer = writer;
    this.#clock = clock;
  }

  isOn(node: Node): boolean {
    return this.#of(node) !== undefined;
  }

  /** Writes only a difference. */
  async show(node: Node, hold: Hold, signal: AbortSignal): Promise<Node> {
    const shown = this.#of(node);
    if (shown?.reason === hold.reason && shown.message === hold.message) return node;
    const now = new Date(this.#clock.now()).toISOString();
    const times = { lastHeartbeatTime: now, lastTransitionTime: shown?.lastTransitionTime ?? now };
    return this.#writer.setCondition(node, { type: this.#type, status: "True", ...hold, ...times }, signal);
  }

  async clear(node: Node, signal: AbortSignal): Promise<Node> {
    return this.isOn(node) ? this.#writer.removeCondition(node, this.#type, signal) : node;
  }

  #of(node: Node) {
    return node.status.conditions?.find(({ type }) => type === this.#type);
  }
}

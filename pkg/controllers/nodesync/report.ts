import { Gauge } from "prom-client";
import type { Node } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import type { Problem } from "../node/problems.ts";

type Context = Pick<ControllerContext, "events" | "log" | "metrics">;

/** Warns of each problem once, however long it lasts. The gauge shows those that remain after their events expire. */
export class ProblemReport {
  readonly #context: Context;
  readonly #gauge: Gauge;
  /** By the Node's UID. */
  readonly #standing = new Map<string, readonly Problem[]>();

  constructor(context: Context) {
    this.#context = context;
    this.#gauge = new Gauge({
      name: "berth_node_sync_problems",
      help: "Entries of servers that are not on their Nodes because they are invalid, refused or in conflict.",
      labelNames: ["reason"],
      registers: [context.metrics],
    });
    for (const reason of ["SyncConflict", "SyncInvalid", "SyncRefused"]) this.#gauge.set({ reason }, 0);
  }

  /** `problems` are all that the Node has now. */
  update(node: Node, problems: readonly Problem[]): void {
    const { events, log } = this.#context;
    const { uid, name } = node.metadata;
    const before = this.#standing.get(uid) ?? [];
    for (const { reason } of before) this.#gauge.dec({ reason });
    for (const { reason, message } of problems) {
      this.#gauge.inc({ reason });
      if (before.some((told) => told.message === message)) continue;
      events.warning(node, reason, message);
      log.warn(message, { node: name, reason });
    }
    if (problems.length > 0) this.#standing.set(uid, problems);
    else this.#standing.delete(uid);
  }
}

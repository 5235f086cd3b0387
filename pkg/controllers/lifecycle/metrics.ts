import { Gauge, type Registry } from "prom-client";
import { type Action, WITHHELD } from "./plan.ts";

export function registerWithheld(registry: Registry, planned: () => readonly Action[]): void {
  new Gauge({
    name: "berth_node_deletions_withheld",
    help: "Nodes whose server is gone and that a safeguard keeps, by the reason of their Warning.",
    labelNames: ["reason"],
    registers: [registry],
    collect() {
      const reasons = planned().map((action) => action.kind === "warn" && action.problem.reason);
      for (const reason of Object.values(WITHHELD))
        this.set({ reason }, reasons.filter((one) => one === reason).length);
    },
  });
}

import { Gauge, type Registry } from "prom-client";
import type { NodeInterfaceSet } from "../../apis/node-interface-set.ts";
import type { Informer } from "../../kube/informer.ts";

/** A slot that waits for an agent, a pod or a person is in no running plan, so this is where it shows. */
export function registerSlotMetrics(registry: Registry, sets: Informer<NodeInterfaceSet>): void {
  const slots: Gauge = new Gauge({
    name: "berth_interface_slots",
    help: "Slots for secondary interfaces, by where their port stands and why.",
    labelNames: ["phase", "reason"],
    registers: [registry],
    collect() {
      slots.reset();
      for (const { status } of sets.values()) {
        for (const { phase, reason = "" } of status?.ports ?? []) slots.inc({ phase, reason });
      }
    },
  });
}

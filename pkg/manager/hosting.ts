import { Gauge } from "prom-client";
import type { ControllerContext, ControllerDefinition } from "../controllers/controller.ts";
import { Events } from "../kube/events.ts";
import { Informers } from "../kube/informers.ts";
import { supervise, type Task } from "./supervise.ts";

/** What all controllers share, and what is there before this process leads. */
export type Shared = Omit<ControllerContext, "informers" | "events">;

const EVENTS_FLUSH_MS = 2000;

/** Fills the caches, calls `onSynced`, and runs the controllers until the signal aborts. */
export async function hostControllers(
  definitions: readonly ControllerDefinition[],
  shared: Shared,
  onSynced: () => void,
  signal: AbortSignal,
): Promise<void> {
  const informers = new Informers(shared.kube, shared);
  const events = new Events(shared.kube, shared);
  const running = new Gauge({
    name: "running_managed_controllers",
    help: "1 for each controller that runs in this process.",
    labelNames: ["name", "manager"],
    registers: [shared.metrics],
  });

  const controllers = definitions.flatMap((definition): Task[] => {
    const { alias, component } = definition;
    const log = shared.log.child({ controller: alias });
    const context = { ...shared, log, informers, events: events.recorder(component) };
    const controller = definition.create(context);
    if (controller.kind === "skipped") {
      log.info("Skipping the controller", { reason: controller.reason });
      return [];
    }
    const run = async (stop: AbortSignal): Promise<void> => {
      await informers.synced(stop);
      log.info("Starting the controller");
      running.set({ name: alias, manager: "cloud-controller-manager" }, 1);
      await controller.run(stop);
    };
    return [{ name: `the ${alias} controller`, run }];
  });
  if (controllers.length === 0) shared.log.warn("No controller runs; check --controllers and the configuration");

  const caches: Task = {
    name: "the caches",
    async run(stop) {
      await Promise.all([informers.run(stop), informers.synced(stop).then(onSynced)]);
    },
  };
  try {
    await supervise([caches, ...controllers], shared.clock, signal);
  } finally {
    await events.flush(AbortSignal.timeout(EVENTS_FLUSH_MS));
  }
}

import { Gauge } from "prom-client";
import type { ControllerContext, ControllerDefinition } from "../controllers/controller.ts";
import type { Accounts } from "../kube/accounts.ts";
import { Informers } from "../kube/informers.ts";
import type { EventSenders } from "./event-senders.ts";
import type { Lead } from "./leading.ts";
import { supervise, type Task } from "./supervise.ts";

/** What all controllers share, and what is there before this process leads. */
export type Shared = Omit<ControllerContext, "informers" | "events">;

export interface Hosting {
  readonly controllers: readonly ControllerDefinition[];
  /** Controllers that are created and run only once `elect` has won a second Lease. */
  readonly migration?:
    | { readonly controllers: readonly ControllerDefinition[]; elect(signal: AbortSignal, lead: Lead): Promise<void> }
    | undefined;
  /** Absent: every controller acts as the process's own account. */
  readonly accounts?: Accounts | undefined;
  readonly senders: EventSenders;
  readonly onSynced: () => void;
  readonly onStart: (controller: ControllerDefinition) => void;
}

/** Fills the caches, and runs the controllers until the signal aborts. */
export async function hostControllers(hosting: Hosting, shared: Shared, signal: AbortSignal): Promise<void> {
  const { migration, accounts, senders, onSynced, onStart } = hosting;
  const informers = new Informers(shared.kube, shared);
  const running = new Gauge({
    name: "running_managed_controllers",
    help: "1 for each controller that runs in this process.",
    labelNames: ["name", "manager"],
    registers: [shared.metrics],
  });

  function create(definition: ControllerDefinition): Task[] {
    const { alias, component, account } = definition;
    const log = shared.log.child({ controller: alias });
    const kube = accounts && account !== undefined ? accounts.client(account) : shared.kube;
    const events = senders.of(kube);
    const controller = definition.create({ ...shared, log, kube, informers, events: events.recorder(component) });
    if (controller.kind === "skipped") {
      log.info("Skipping the controller", { reason: controller.reason });
      return [];
    }
    const run = async (stop: AbortSignal): Promise<void> => {
      await informers.synced(stop);
      log.info("Starting the controller");
      running.set({ name: alias, manager: "cloud-controller-manager" }, 1);
      onStart(definition);
      await controller.run(stop);
    };
    return [{ name: `the ${alias} controller`, run }];
  }

  const tasks = hosting.controllers.flatMap(create);
  if (migration) {
    const lead: Lead = (leading) => supervise(migration.controllers.flatMap(create), shared.clock, leading);
    tasks.push({ name: "leader migration", run: (stop) => migration.elect(stop, lead) });
  }
  if (tasks.length === 0) shared.log.warn("No controller runs; check --controllers and the configuration");

  const caches: Task = {
    name: "the caches",
    async run(stop) {
      await Promise.all([informers.run(stop), informers.synced(stop).then(onSynced)]);
    },
  };
  await supervise([caches, ...tasks], shared.clock, signal);
}

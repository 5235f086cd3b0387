import { Gauge } from "prom-client";
import type { LoadBalancer } from "../cloudprovider/loadbalancer.ts";
import type { ControllerContext, ControllerDefinition } from "../controllers/controller.ts";
import { Events } from "../kube/events.ts";
import { Informers } from "../kube/informers.ts";
import { GatewayLoadBalancer } from "../loadbalancer/gateway.ts";
import { supervise, type Task } from "./supervise.ts";

/** What all controllers share, and what is there before this process leads. */
export type Shared = Omit<ControllerContext, "informers" | "events" | "loadBalancers">;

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
  const loadBalancers = backEnds(shared);
  const running = new Gauge({
    name: "running_managed_controllers",
    help: "1 for each controller that runs in this process.",
    labelNames: ["name", "manager"],
    registers: [shared.metrics],
  });

  const controllers = definitions.flatMap((definition): Task[] => {
    const { alias, component } = definition;
    const log = shared.log.child({ controller: alias });
    const context = { ...shared, log, informers, loadBalancers, events: events.recorder(component) };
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
    run: async (stop) => void (await Promise.all([informers.run(stop), informers.synced(stop).then(onSynced)])),
  };
  try {
    await supervise([caches, ...controllers], shared.clock, signal);
  } finally {
    await events.flush(AbortSignal.timeout(EVENTS_FLUSH_MS));
  }
}

function backEnds(shared: Shared): ReadonlyMap<string, LoadBalancer> {
  const { config, cloud, executor, clock, metrics } = shared;
  const { l3Ports } = cloud;
  if (!config.gateway) return new Map();
  const log = shared.log.child({ backend: "gateway" });
  if (!l3Ports) {
    log.warn("Skipping the back end", { reason: "the provider has no addresses to give (l3Ports)" });
    return new Map();
  }
  const options = { config: config.gateway, l3Ports, executor, inherited: config.origin === "lbaas" };
  return new Map([["gateway", new GatewayLoadBalancer(options, { log, clock, metrics })]]);
}

import { Counter } from "prom-client";
import type { Route, RouteChange, Routes } from "../../cloudprovider/routes.ts";
import { patiently } from "../../cloudprovider/waiting.ts";
import { ConfigError } from "../../config/error.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Node } from "../../kube/objects.ts";
import { nodes } from "../../kube/resources.ts";
import { describeError } from "../../observability/logger.ts";
import { periodically, ReconcileLoop } from "../../runtime/loop.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import type { ControllerContext, ControllerDefinition } from "../controller.ts";
import { NodeOutlook } from "../node/outlook.ts";
import { Warnings } from "../node/warnings.ts";
import { NodeWriter } from "../node/writer.ts";
import { replanning } from "../replanning.ts";
import { inputsOf, planRoutes, type RoutePlan } from "./plan.ts";
import { previewRoutes } from "./preview.ts";
import { conditionToSet, type FailureOf, indexFailures, type Verdict, verdictOn } from "./verdict.ts";

export const NO_CLUSTER_CIDR =
  "--cluster-cidr: missing; give the pod network, as kube-controller-manager has it, or pass --configure-cloud-routes=false";

export const routeController: ControllerDefinition = {
  name: "node-route-controller",
  alias: "route",
  component: "route_controller",
  account: "route-controller",
  create(context) {
    const { routes } = context.cloud;
    const { configureRoutes, clusterCIDRs } = context.tuning;
    if (!configureRoutes) return { kind: "skipped", reason: "--configure-cloud-routes is false" };
    if (!routes) {
      return { kind: "skipped", reason: "the cloud provider offers no routes; OpenStack does with [Route] router-id" };
    }
    if (clusterCIDRs.length === 0) throw new ConfigError([NO_CLUSTER_CIDR]);
    const controller = new RouteController(context, routes);
    const outlook = context.informers.view(NodeOutlook, context);
    return {
      kind: "ready",
      run: (signal) => controller.run(signal),
      async preview(signal) {
        const [table, all] = await Promise.all([routes.read(signal), outlook.nodes(signal)]);
        return previewRoutes(planRoutes([...all.values()], table.routes, clusterCIDRs), table, signal);
      },
    };
  },
};

/** One pass serves all Nodes, so changes that come together share their calls. */
const KEY = "routes";

/** Routes each Node's pod CIDRs to it, and says on the Node whether that has worked. */
class RouteController {
  readonly #context: ControllerContext;
  readonly #routes: Routes;
  readonly #nodes: Informer<Node>;
  readonly #writer: NodeWriter;
  readonly #warnings: Warnings;
  readonly #loop: ReconcileLoop;
  readonly #passes: Counter;

  constructor(context: ControllerContext, routes: Routes) {
    this.#context = context;
    this.#routes = routes;
    this.#writer = new NodeWriter(context);
    this.#warnings = new Warnings(context);
    this.#passes = new Counter({
      name: "route_controller_route_sync_total",
      help: "Passes that compared the cloud's routes with the Nodes.",
      registers: [context.metrics],
    });
    const reconcile = patiently(replanning((_key, signal) => this.#pass(signal)));
    this.#loop = new ReconcileLoop({ name: "Routes", workers: 1, reconcile }, context);

    this.#nodes = context.informers.of(nodes);
    this.#nodes.onChange((previous, current) => {
      if (previous && !current) this.#warnings.clear(previous);
      if (!previous || !current || inputsOf(previous) !== inputsOf(current)) this.#loop.add(KEY);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const every = { what: "Checking routes", intervalMs: this.#context.tuning.routePeriodMs };
    await Promise.all([periodically(every, this.#context, signal, () => this.#loop.add(KEY)), this.#loop.run(signal)]);
  }

  async #pass(signal: AbortSignal): Promise<Outcome> {
    this.#passes.inc();
    const table = await this.#routes.read(signal);
    const plan = await this.#plan(table.routes, signal);
    const failureOf = indexFailures(await table.apply(plan.change, signal));
    this.#log(plan.change, failureOf);

    const reports = plan.nodes.map(({ node, needs }) => this.#report(node, verdictOn(needs, failureOf), signal));
    for (const report of await Promise.allSettled(reports)) if (report.status === "rejected") throw report.reason;
    return done;
  }

  /** No route is removed on the word of a cache, which may lack a Node that has only just joined or returned. */
  async #plan(routes: readonly Route[], signal: AbortSignal): Promise<RoutePlan> {
    const { kube, tuning } = this.#context;
    const plan = planRoutes([...this.#nodes.values()], routes, tuning.clusterCIDRs);
    if (plan.change.remove.length === 0) return plan;
    return planRoutes((await kube.list(nodes, signal)).items, routes, tuning.clusterCIDRs);
  }

  #log({ add, remove }: RouteChange, failureOf: FailureOf): void {
    const { log } = this.#context;
    for (const route of remove) {
      const failure = failureOf(route);
      if (failure) log.warn("Cannot remove a route; retrying", { ...route, error: describeError(failure.error) });
      else log.info("Removed a route", { ...route });
    }
    for (const route of add) if (!failureOf(route)) log.info("Added a route", { ...route });
  }

  async #report(planned: Node, verdict: Verdict, signal: AbortSignal): Promise<void> {
    const node = this.#nodes.get(planned.metadata.name);
    // A Node that has changed meanwhile has the next pass queued already.
    if (!node || inputsOf(node) !== inputsOf(planned) || verdict.kind === "unknown") return;
    if (verdict.kind === "unrouted" && verdict.problem) this.#warnings.raise(node, verdict.problem);
    else this.#warnings.clear(node);

    const wanted = conditionToSet(node, verdict);
    if (!wanted) return;
    const lastTransitionTime = new Date(this.#context.clock.now()).toISOString();
    await this.#writer.setCondition(node, { ...wanted, lastTransitionTime }, signal);
  }
}

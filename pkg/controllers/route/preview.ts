import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Route, RouteTable } from "../../cloudprovider/routes.ts";
import { groupBy } from "../../runtime/group-by.ts";
import { forecastFor } from "../forecasts.ts";
import type { RoutePlan } from "./plan.ts";
import { conditionToSet, indexFailures, verdictOn } from "./verdict.ts";

/** A change belongs to the Node that has the route's destination for a pod CIDR, if one has. */
export async function previewRoutes(plan: RoutePlan, table: RouteTable, signal: AbortSignal): Promise<Forecast[]> {
  const { effects = [], failures = [] } = (await table.preview?.(plan.change, signal)) ?? {};
  const failureOf = indexFailures(failures);
  const effect = (action: Change["action"], why: string) => (route: Route) => ({
    route,
    change: { action, kind: "route", name: route.destination, detail: `to ${route.nextHop}${why}` },
  });
  const all = [
    ...plan.change.remove.map(
      effect("delete", ", which is inside --cluster-cidr and leads to no Node with that pod CIDR"),
    ),
    ...plan.change.add.map(effect("create", "")),
    ...effects,
  ];
  const owners = new Map(
    plan.nodes.flatMap(({ node, needs }) =>
      needs.flatMap((need) => ("routes" in need ? need.routes : [])).map(({ destination }) => [destination, node]),
    ),
  );
  const byNode = groupBy(all, ({ route }) => owners.get(route.destination));

  const forecasts = plan.nodes.map(({ node, needs }) => {
    const verdict = verdictOn(needs, failureOf);
    const changes = (byNode.get(node) ?? []).map(({ change }) => change);
    const condition = conditionToSet(node, verdict);
    if (condition) {
      const { type, status, reason } = condition;
      changes.push({ action: "change", kind: "condition", name: type, detail: `${status} (${reason})` });
    }
    return forecastFor(node, { changes, problems: verdict.kind === "unrouted" ? [verdict.problem] : [] });
  });
  return [...forecasts, forecastFor(undefined, { changes: (byNode.get(undefined) ?? []).map(({ change }) => change) })];
}

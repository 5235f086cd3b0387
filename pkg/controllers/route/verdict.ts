import type { Route, RouteFailure } from "../../cloudprovider/routes.ts";
import { describeError } from "../../observability/logger.ts";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Condition, Node } from "../../kube/objects.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Problem } from "../node/problems.ts";
import type { Need } from "./plan.ts";

export type Verdict =
  { readonly kind: "routed" | "unknown" } | { readonly kind: "unrouted"; readonly problem: Problem | undefined };

const reason = "FailedToCreateRoute";

export type FailureOf = (route: Route) => RouteFailure | undefined;

/** On a full router nearly every Node has a failure, so they are looked up and not searched. */
export function indexFailures(failures: readonly RouteFailure[]): FailureOf {
  const byDestination = groupBy(failures, ({ route }) => route.destination);
  return ({ destination, nextHop }) => byDestination.get(destination)?.find(({ route }) => route.nextHop === nextHop);
}

/** What to say of a Node's network once the change has been applied. */
export function verdictOn(needs: readonly Need[], failureOf: FailureOf): Verdict {
  const problems = needs.flatMap((need) => problemWith(need, failureOf) ?? []);
  if (needs.length === 0 || problems.length > 0 || needs.some(({ kind }) => kind === "unrouted")) {
    return { kind: "unrouted", problem: problems[0] };
  }
  return { kind: needs.some((need) => need.kind === "spare" && !need.leadsToNode) ? "unknown" : "routed" };
}

function problemWith(need: Need, failureOf: FailureOf): Problem | undefined {
  if (need.kind === "unrouted") return need.problem === undefined ? undefined : { reason, message: need.problem };
  const [failure] = need.routes.flatMap((route) => failureOf(route) ?? []);
  if (!failure) return undefined;
  const { route, error } = failure;
  const message = `Cannot route ${route.destination} to ${route.nextHop}`;
  return error instanceof RefusedError
    ? { reason, message: `${message}: ${error.message}` }
    : { reason, message, detail: describeError(error) };
}

const type = "NetworkUnavailable";
export const CONDITIONS = {
  routed: { type, status: "False", reason: "RouteCreated", message: "Every pod CIDR has its route" },
  unrouted: { type, status: "True", reason: "NoRouteCreated", message: "A route is missing; see the Node's events" },
} as const;

/** Undefined if the Node is to keep what it shows. */
export function conditionToSet(node: Node, verdict: Verdict): Condition | undefined {
  if (verdict.kind === "unknown") return undefined;
  const wanted = CONDITIONS[verdict.kind];
  const shown = node.status.conditions?.find((condition) => condition.type === type);
  return shown?.status === wanted.status && shown.reason === wanted.reason ? undefined : wanted;
}

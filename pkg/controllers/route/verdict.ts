import type { RouteFailure } from "../../cloudprovider/routes.ts";
import { describeError } from "../../observability/logger.ts";
import { RefusedError } from "../../cloudprovider/errors.ts";
import type { Problem } from "../node/problems.ts";
import type { Need } from "./plan.ts";

export type Verdict =
  { readonly kind: "routed" | "unknown" } | { readonly kind: "unrouted"; readonly problem: Problem | undefined };

const reason = "FailedToCreateRoute";

/** What to say of a Node's network once the change has been applied. */
export function verdictOn(needs: readonly Need[], failures: readonly RouteFailure[]): Verdict {
  const problems = needs.flatMap((need) => problemWith(need, failures) ?? []);
  if (needs.length === 0 || problems.length > 0 || needs.some(({ kind }) => kind === "unrouted")) {
    return { kind: "unrouted", problem: problems[0] };
  }
  return { kind: needs.some((need) => need.kind === "spare" && !need.leadsToNode) ? "unknown" : "routed" };
}

function problemWith(need: Need, failures: readonly RouteFailure[]): Problem | undefined {
  if (need.kind === "unrouted") return need.problem === undefined ? undefined : { reason, message: need.problem };
  const failure = failures.find(({ route }) =>
    need.routes.some(({ destination, nextHop }) => destination === route.destination && nextHop === route.nextHop),
  );
  if (!failure) return undefined;
  const { route, error } = failure;
  const message = `Cannot route ${route.destination} to ${route.nextHop}`;
  return error instanceof RefusedError
    ? { reason, message: `${message}: ${error.message}` }
    : { reason, message, detail: describeError(error) };
}

import { RetryLaterError } from "../../../cloudprovider/errors.ts";
import type { Route, RouteFailure } from "../../../cloudprovider/routes.ts";
import { translating } from "../errors.ts";

/** Charges a write's failure to the routes that it was for. Being told to wait is no failure, and ends the pass. */
export async function failing(
  routes: readonly Route[],
  signal: AbortSignal,
  write: () => Promise<unknown>,
): Promise<RouteFailure[]> {
  try {
    await translating(write());
    return [];
  } catch (error) {
    if (signal.aborted || error instanceof RetryLaterError) throw error;
    return routes.map((route) => ({ route, error }));
  }
}

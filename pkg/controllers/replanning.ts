import { isConflict, isNotFound } from "../kube/errors.ts";
import type { Reconcile } from "../runtime/loop.ts";
import { wait } from "../runtime/outcome.ts";

/** The newer Node normally arrives well before this, and brings the next pass with it. */
const NODE_CHANGED = wait(1000, "the Node has changed");

/** Makes a write that found its object changed or gone a wait instead of a failure. */
export function replanning(reconcile: Reconcile, outdated = NODE_CHANGED): Reconcile {
  return async (key, signal) => {
    try {
      return await reconcile(key, signal);
    } catch (error) {
      if (isConflict(error) || isNotFound(error)) return outdated;
      throw error;
    }
  };
}

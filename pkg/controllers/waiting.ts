import { RetryLaterError } from "../cloudprovider/errors.ts";
import type { Reconcile } from "../runtime/loop.ts";
import { wait } from "../runtime/outcome.ts";

/** Makes a busy cloud a wait instead of a failure. */
export function patiently(reconcile: Reconcile): Reconcile {
  return async (key, signal) => {
    try {
      return await reconcile(key, signal);
    } catch (error) {
      if (error instanceof RetryLaterError) return wait(error.afterMs, error.message);
      throw error;
    }
  };
}

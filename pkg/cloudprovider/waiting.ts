import { RetryLaterError } from "./errors.ts";
import type { Pending } from "./loadbalancer.ts";

type Pass<T> = (key: string, signal: AbortSignal) => Promise<T>;

/** Makes a busy cloud a wait instead of a failure. */
export function patiently<T>(reconcile: Pass<T>): Pass<T | Pending> {
  return async (key, signal) => {
    try {
      return await reconcile(key, signal);
    } catch (error) {
      if (error instanceof RetryLaterError) return { kind: "wait", ms: error.afterMs, reason: error.message };
      throw error;
    }
  };
}

import { describeError } from "../observability/logger.ts";

/** One line on why the cluster or the cloud gave no answer, with the fix if there is a usual one. */
export function explainFailure(error: unknown): string {
  return describeError(error);
}

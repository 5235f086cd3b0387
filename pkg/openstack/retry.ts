import { backoffDelay } from "../runtime/backoff.ts";
import { ApiError, UnreachableError } from "./errors.ts";

const MAX_ATTEMPTS = 3;
const BACKOFF = { initialMs: 200, maxMs: 1000 };
const DEFAULT_PAUSE_MS = 1000;
const GATEWAY_STATUSES = [502, 503, 504];

/** A longer wait is left to the caller, which can free its worker meanwhile. */
export const LONGEST_WAIT_MS = 2000;

/** For how long the service asked to be left alone, if it did. */
export function requestedPause(error: unknown): number | undefined {
  if (!(error instanceof ApiError)) return undefined;
  if (error.status === 429) return error.retryAfterMs ?? DEFAULT_PAUSE_MS;
  return error.status === 503 ? error.retryAfterMs : undefined;
}

/** Whether the failure says that the service is unwell. What one broken object can cause does not. */
export function isOutage(error: unknown, method: string): boolean {
  if (error instanceof UnreachableError) return true;
  if (!(error instanceof ApiError)) return false;
  // One broken server or load balancer makes even reads give 500, and Octavia gives 503 for a project's lock.
  if (error.kind !== undefined && (error.status === 500 || error.service === "octavia")) return false;
  return GATEWAY_STATUSES.includes(error.status) || (error.status >= 500 && method === "GET");
}

/** When to send a failed request again, or undefined for never. Only a `repeatable` one may land twice. */
export function retryDelay(error: unknown, attempts: number, repeatable: boolean): number | undefined {
  if (attempts >= MAX_ATTEMPTS || !mayResend(error, repeatable)) return undefined;
  const delay = requestedPause(error) ?? backoffDelay(BACKOFF, attempts);
  return delay <= LONGEST_WAIT_MS ? delay : undefined;
}

function mayResend(error: unknown, repeatable: boolean): boolean {
  if (error instanceof ApiError) return error.status === 429 || (repeatable && GATEWAY_STATUSES.includes(error.status));
  // After a timeout the service is probably still at work on the request, and another would add to its load.
  if (error instanceof UnreachableError) {
    return error.failure === "unsent" || (repeatable && error.failure === "interrupted");
  }
  return false;
}

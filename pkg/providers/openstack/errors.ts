import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import { describeError } from "../../observability/logger.ts";
import { ApiError, CircuitOpenError } from "../../openstack/errors.ts";
import { requestedPause } from "../../openstack/retry.ts";

const EXHAUSTED = { reason: "AddressesExhausted", fix: "no address is free; release some, or use a larger subnet" };

/** What only a person can put right, by Neutron's error type. */
const REFUSALS: Readonly<Record<string, { readonly reason: string; readonly fix: string }>> = {
  OverQuota: { reason: "QuotaExceeded", fix: "the project's quota is used up; raise it, or delete what is unused" },
  IpAddressGenerationFailure: EXHAUSTED,
  ExternalIpAddressExhausted: EXHAUSTED,
  ExternalGatewayForFloatingIPNotFound: {
    reason: "NoRouteToFloatingNetwork",
    fix: "no router joins the subnet to the floating network; add one, or choose another subnet or network",
  },
};

/** Turns the client's errors into those that controllers act on. Any other passes unchanged. */
export async function translating<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (cause) {
    const pauseMs = cause instanceof CircuitOpenError ? cause.retryAfterMs : requestedPause(cause);
    if (pauseMs !== undefined) throw new RetryLaterError(describeError(cause), pauseMs, { cause });
    const refusal = cause instanceof ApiError ? REFUSALS[cause.kind ?? ""] : undefined;
    if (refusal) throw new RefusedError(refusal.reason, `${refusal.fix} (${describeError(cause)})`, { cause });
    throw cause;
  }
}

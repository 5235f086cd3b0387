import { RefusedError, RetryLaterError } from "../../cloudprovider/errors.ts";
import { describeError } from "../../observability/logger.ts";
import { ApiError, CircuitOpenError } from "../../openstack/errors.ts";
import { isBusy } from "../../openstack/faults.ts";
import { requestedPause } from "../../openstack/retry.ts";

const BUSY_PAUSE_MS = 2000;

const EXHAUSTED = { reason: "AddressesExhausted", fix: "no address is free; release some, or use a larger subnet" };

/** What only a person can put right, by the error's kind. */
const REFUSALS: Readonly<Record<string, { readonly reason: string; readonly fix: string }>> = {
  OverQuota: { reason: "QuotaExceeded", fix: "the project's quota is used up; raise it, or delete what is unused" },
  IpAddressGenerationFailure: EXHAUSTED,
  ExternalIpAddressExhausted: EXHAUSTED,
  ExternalGatewayForFloatingIPNotFound: {
    reason: "NoRouteToFloatingNetwork",
    fix: "no router joins the subnet to the floating network; add one, or choose another subnet or network",
  },
  PciClaimFailed: {
    reason: "NoFreeVirtualFunction",
    fix: "the server's host has no free SR-IOV function on this network; ask for fewer, or move the server",
  },
  PolicyForbidden: {
    reason: "OctaviaForbidden",
    fix: "the cloud user needs the role load-balancer_member, and the load balancer must be in its project",
  },
  ProviderUnsupported: {
    reason: "UnsupportedByProvider",
    fix: "the load balancer's provider cannot do this; remove the setting, or choose another lb-provider",
  },
};

/** Turns the client's errors into those that controllers act on. Any other passes unchanged. */
export async function translating<T>(call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (cause) {
    const pauseMs = cause instanceof CircuitOpenError ? cause.retryAfterMs : requestedPause(cause);
    if (pauseMs !== undefined) throw new RetryLaterError(describeError(cause), pauseMs, { cause });
    if (isBusy(cause)) throw new RetryLaterError(describeError(cause), BUSY_PAUSE_MS, { cause });
    const refusal = cause instanceof ApiError ? REFUSALS[cause.kind ?? ""] : undefined;
    if (refusal) throw new RefusedError(refusal.reason, `${refusal.fix} (${describeError(cause)})`, { cause });
    throw cause;
  }
}

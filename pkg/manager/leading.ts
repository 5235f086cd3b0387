import { type ElectionOptions, runAsLeader } from "../kube/election.ts";
import { KubeError } from "../kube/errors.ts";
import { keyOf, leases } from "../kube/resources.ts";
import { describeError } from "../observability/logger.ts";
import { pause } from "../runtime/clock.ts";
import type { Environment } from "../runtime/environment.ts";
import { listAPIService } from "./cluster-id.ts";

export type Lead = (leading: AbortSignal) => Promise<void>;

/** Leads as the holder of the Lease, or alone under a role that may not read it, as ch-k8s-lbaas's may not. */
export async function leadAsAllowed(
  options: ElectionOptions,
  env: Environment,
  signal: AbortSignal,
  lead: Lead,
): Promise<void> {
  const lease = keyOf({ metadata: options.lease });
  for (;;) {
    try {
      if (await isForbidden(options, signal)) break;
    } catch (error) {
      signal.throwIfAborted();
      env.log.warn("Cannot tell whether the role allows a Lease; retrying", { lease, error: describeError(error) });
      await pause(env.clock, options.timings.retryPeriodMs, signal);
      continue;
    }
    return runAsLeader(options, env, signal, lead);
  }
  env.log.warn(
    "The role forbids the Lease, so berth-ccm runs without an election. Run one replica, with no surge: two could " +
      "give one Service two addresses, or delete each other's. To run more, allow get, create and update on the Lease",
    { lease },
  );
  return leadAlone(options, env, signal, lead);
}

/** Once the role allows the Lease another replica can take it, so this one must not go on without. */
async function leadAlone(options: ElectionOptions, { clock }: Environment, signal: AbortSignal, lead: Lead) {
  const alone = new AbortController();
  const stop = (): void => alone.abort(signal.reason);
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);
  const leading = lead(alone.signal).finally(() => alone.abort());
  const watching = async (): Promise<void> => {
    while (!alone.signal.aborted) {
      await pause(clock, options.timings.renewDeadlineMs / 2, alone.signal);
      if (!(await mayRead(options, alone.signal).catch(() => false))) continue;
      alone.abort();
      await leading;
      throw new Error("the role now allows the Lease; start berth-ccm again, and it takes part in the election");
    }
  };
  await Promise.all([leading, watching()]).finally(() => signal.removeEventListener("abort", stop));
}

/** An API server that has not loaded the roles yet forbids everything, so a refusal counts only after a success. */
async function isForbidden(options: ElectionOptions, signal: AbortSignal): Promise<boolean> {
  if (await mayRead(options, signal)) return false;
  await listAPIService(options.client, signal);
  return !(await mayRead(options, signal));
}

async function mayRead({ client, lease }: ElectionOptions, signal: AbortSignal): Promise<boolean> {
  try {
    await client.get(leases, lease, signal);
    return true;
  } catch (error) {
    if (error instanceof KubeError && error.reason === "Forbidden") return false;
    throw error;
  }
}

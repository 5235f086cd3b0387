import { isDeepStrictEqual } from "node:util";
import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { Pending } from "../../../cloudprovider/loadbalancer.ts";
import { ApiError } from "../../../openstack/errors.ts";
import { isBusy } from "../../../openstack/faults.ts";
import { wait } from "../../../runtime/outcome.ts";
import { translating } from "../errors.ts";
import { type Balancer, isPending } from "./balancers.ts";
import type { Change } from "./changes.ts";
import type { Parts } from "./parts.ts";

/** Octavia has no revisions, so what replaces tags or deletes rests on a look no older than this. */
const FRESH_MS = 2000;

/** A load balancer, and the key of the Service that works on it. */
export interface Target {
  readonly balancer: Balancer;
  readonly key: string;
}

const lookAgain = wait(0, "the load balancer has just changed");

/** Turns Octavia's refusal of a request as it stands into a RefusedError. Nothing has changed after one of those. */
export async function asking<T>(what: string, call: Promise<T>): Promise<T> {
  try {
    return await translating(call);
  } catch (cause) {
    if (!(cause instanceof ApiError && cause.status === 400)) throw cause;
    const message = `Octavia refuses to ${what}; correct the Service or cloud.conf (${cause.message})`;
    throw new RefusedError("LoadBalancerRejected", message, { cause });
  }
}

/** Runs work on a load balancer that is idle and still as it was seen, while no other Service works on it. */
export async function exclusively<T>(
  { plans, balancers, poll }: Parts,
  { balancer, key }: Target,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T | Pending> {
  let result: T | Pending = lookAgain;
  const run = async (limited: AbortSignal): Promise<void> => {
    if (!isDeepStrictEqual(balancers.peek(balancer.id), balancer)) return;
    result = isPending(balancer) ? poll.until(balancer, key) : await work(limited);
  };
  await plans.execute({ name: key, steps: [{ name: "octavia", locks: [`loadbalancer/${balancer.id}`], run }] }, signal);
  return result;
}

/** Gives a wait if the load balancer is no longer as it was seen. */
export async function confirm(parts: Parts, balancer: Balancer, signal: AbortSignal): Promise<Pending | undefined> {
  return isDeepStrictEqual(await parts.balancers.get(balancer.id, FRESH_MS, signal), balancer) ? undefined : lookAgain;
}

/** Makes one change, and gives the wait for its end. `landed` is false if it was not made, as something else came first. */
export async function write(
  parts: Parts,
  { balancer, key }: Target,
  change: Change,
  signal: AbortSignal,
): Promise<{ readonly pending: Pending; readonly landed: boolean }> {
  const { balancers, trees, poll, send, log } = parts;
  const whole = change.kind === "update load balancer" || change.kind === "delete load balancer";
  const stale = whole ? await confirm(parts, balancer, signal) : undefined;
  if (stale) return { pending: stale, landed: false };

  let landed = true;
  try {
    await asking(change.kind, send(balancer, change, signal));
    log.info("Changing a load balancer", { service: key, loadBalancer: balancer.id, change: change.kind });
  } catch (error) {
    if (error instanceof RefusedError) throw error;
    trees.touch(balancer);
    if ("poolID" in change) trees.touchMembers(change.poolID);
    if (!(error instanceof Error && isBusy(error.cause))) {
      balancers.doubt();
      throw error;
    }
    landed = false;
  }
  const deleting = landed && change.kind === "delete load balancer";
  if (deleting) trees.forget(balancer);
  else if ("poolID" in change) trees.touchMembers(change.poolID);
  else if (!whole) trees.touch(balancer);
  const busy = { ...balancer, provisioning_status: deleting ? "PENDING_DELETE" : "PENDING_UPDATE" };
  balancers.wrote(busy);
  return { pending: poll.until(busy, key), landed };
}

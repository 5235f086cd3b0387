import { isDeepStrictEqual } from "node:util";
import type { NodeNetworkConfig, NodeNetworkConfigStatus } from "../../apis/node-network-config.ts";
import { limits } from "../../apis/resources.ts";
import { canonicalCIDR } from "../../net/address.ts";
import type { Problem } from "../node/problems.ts";
import { hostIPOf, nextChange, type Situation, shortfall, shownFor, usableAddresses, wantedCount } from "./plan.ts";
import type { Pool } from "./pool.ts";

type Condition = NonNullable<NodeNetworkConfigStatus["conditions"]>[number];

export interface Findings {
  /** Why the cloud would not do what the pass asked of it. */
  readonly problem?: Problem | undefined;
  readonly exhausted: boolean;
  /** In milliseconds since 1970. */
  readonly now: number;
}

export const isExhausted = ({ status }: NodeNetworkConfig): boolean =>
  status?.conditions?.some((it) => it.type === "SubnetExhausted" && it.status === "True") ?? false;

export const exhaustion = ({ subnetID }: Pool): Problem => ({
  reason: "SubnetExhausted",
  message: `the subnet ${subnetID} has too few free addresses; free some, widen its allocation pools, or use a larger one`,
});

function conditionsFor(pool: Pool, config: NodeNetworkConfig, { problem, exhausted, now }: Findings): Condition[] {
  const told = ({ reason, message }: Problem) => ({ reason, message: message.slice(0, limits.message) });
  const conditions: Condition[] = [
    { type: "Ready", ...(problem ? { status: "False", ...told(problem) } : { status: "True", reason: "Assigned" }) },
    {
      type: "SubnetExhausted",
      ...(exhausted ? { status: "True", ...told(exhaustion(pool)) } : { status: "False", reason: "AddressesFree" }),
    },
  ];
  return conditions.map((condition) => {
    const same = config.status?.conditions?.find((it) => it.type === condition.type && it.status === condition.status);
    const lastTransitionTime = same?.lastTransitionTime ?? new Date(now).toISOString();
    return { ...condition, lastTransitionTime, observedGeneration: config.metadata.generation ?? 0 };
  });
}

/** For a port that cannot be gone by. It offers no address, and keeps what the Node's running pods are routed with. */
export function statusWithoutAddresses(
  pool: Pool,
  config: NodeNetworkConfig,
  findings: Findings,
): NodeNetworkConfigStatus {
  const { hostIP, subnet } = shownFor(pool, config);
  return {
    observedGeneration: config.metadata.generation ?? 0,
    portID: pool.portID,
    ...(hostIP && subnet && { hostIP, subnet }),
    scaler: pool.scaler,
    conditions: conditionsFor(pool, config, findings),
  };
}

export function staticShortfall(situation: Situation): Problem | undefined {
  const missing = shortfall(situation);
  if (situation.pool.scaler.mode !== "Static" || missing === 0) return undefined;
  const lack = `the port ${situation.port.id} lacks ${missing} of the pool's ${wantedCount(situation)} addresses`;
  return { reason: "AddressesMissing", message: `${lack}, and a Static pool is never resized; add them to the port` };
}

/** It has no undefined members, so it equals what the API server sends back. */
export function statusFor(situation: Situation, ips: readonly string[], findings: Findings): NodeNetworkConfigStatus {
  const { pool, config, port } = situation;
  const base = statusWithoutAddresses(pool, config, {
    ...findings,
    problem: findings.problem ?? staticShortfall(situation),
  });
  const hostIP = hostIPOf(situation);
  const host = port.addresses.find(({ address }) => address === hostIP);
  const cidr = host && canonicalCIDR(`${host.address}/${host.prefixLength}`);
  // A choice that is saved nowhere could be made differently next time.
  if (!host || !cidr || ![port.hostIP, base.hostIP].includes(hostIP)) {
    // Only this list keeps an address that a pod holds from being chosen for the host.
    const kept = ips.filter((address) => situation.standing.has(address));
    return kept.length > 0 ? { ...base, ips: kept, assignedIPCount: kept.length } : base;
  }
  const subnet = { cidr, ...(host.gateway && { gateway: host.gateway }) };
  return { ...base, hostIP: host.address, subnet, ips, assignedIPCount: ips.length };
}

/** Whether a pass that found the port like this would write nothing anywhere. */
export function isSettled(situation: Situation, findings: Findings): boolean {
  if (nextChange(situation)) return false;
  return isDeepStrictEqual(situation.config.status, statusFor(situation, usableAddresses(situation), findings));
}

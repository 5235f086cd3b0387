import type { NodeInterfaceSet, PortStatus, SetInterface } from "../../apis/node-interface-set.ts";
import { limits } from "../../apis/resources.ts";
import { releasingSince } from "./plan-down.ts";
import { isHeld } from "./plan.ts";
import type { Setbacks } from "./setbacks.ts";
import { type Decision, isWork, type Situation, type Standing } from "./situation.ts";

const STUCK_AFTER_MS = 30 * 60_000;

export interface Readiness {
  readonly status: "True" | "False";
  readonly reason: string;
  readonly message: string;
}

export const entriesOf = (decisions: readonly Decision[]): SetInterface[] =>
  decisions.flatMap(({ entry }) => entry ?? []);

/** One status for each slot. A port that no entry records shows only where its slot has nothing else to say. */
export function portStatuses(
  decisions: readonly Decision[],
  situation: Situation,
  shown: readonly PortStatus[],
  setbacks: Setbacks,
): PortStatus[] {
  const statuses = new Map<string, PortStatus>();
  for (const decision of decisions) {
    const { slot } = decision;
    const standing = standingOf(decision, situation.now, setbacks);
    if (standing && !statuses.has(slot)) statuses.set(slot, withinLimits(slot, standing));
  }
  for (const status of shown) if (isHeld(status.slot, situation)) statuses.set(status.slot, status);
  return [...statuses.values()].slice(0, limits.slotsPerNode).sort((a, b) => (a.slot < b.slot ? -1 : 1));
}

function standingOf(decision: Decision, now: number, setbacks: Setbacks): Standing | undefined {
  if (decision.kind === "hold") return undefined;
  const setback = isWork(decision) ? setbacks.of(decision) : undefined;
  if (decision.kind === "up") return setback?.standing ?? { portID: decision.port?.id, phase: "Pending" };

  const standing = decision.kind === "rest" ? decision.standing : setback?.standing;
  if (!standing) return { portID: decision.entry?.portID, phase: "Detaching" };
  const releasingMs = decision.entry ? now - releasingSince(decision.entry, now) : (setback?.ageMs ?? 0);
  // A pod may run for as long as it likes. The detach that follows is not stuck because the cloud is briefly busy.
  const excused = standing.phase !== "Failed" && (standing.reason === "InUse" || setback !== undefined);
  if (excused || releasingMs < STUCK_AFTER_MS) return standing;
  const message = `The release began over 30 minutes ago, and berth keeps trying: ${standing.message}`;
  return { ...standing, phase: "Failed", reason: "CleanupStuck", message };
}

function withinLimits(slot: string, { portID, phase, reason, message }: Standing): PortStatus {
  return {
    slot,
    phase,
    ...(portID && { portID }),
    ...(reason && { reason: reason.slice(0, limits.reason) }),
    ...(message && { message: message.slice(0, limits.message) }),
  };
}

/** Of the agent's report only the phase is used, so that no text of an agent's passes for the controller's. */
export function readiness(ports: readonly PortStatus[], set: NodeInterfaceSet): Readiness {
  const unready =
    ports.find(({ reason }) => reason === "CleanupStuck") ??
    ports.find(({ phase }) => phase === "Failed") ??
    ports.find(({ phase }) => phase !== "Attached");
  if (unready) {
    const { slot, phase, reason = phase, message = phase } = unready;
    return { status: "False", reason, message: `${slot}: ${message}` };
  }
  for (const { slot, portID } of set.spec.interfaces) {
    const link = set.status?.links?.find((one) => one.slot === slot && one.portID === portID);
    if (link?.phase === "Configured") continue;
    return link
      ? { status: "False", reason: `Link${link.phase}`, message: `${slot}: see status.links` }
      : { status: "False", reason: "WaitingForAgent", message: `${slot}: berth-node has not reported on the link` };
  }
  return { status: "True", reason: "Configured", message: "Every port is attached and its link is configured" };
}

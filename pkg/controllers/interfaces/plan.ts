import type { SetInterface } from "../../apis/node-interface-set.ts";
import { limits } from "../../apis/resources.ts";
import { fits } from "./entry.ts";
import { discard, planDown, waitForAgent } from "./plan-down.ts";
import { planUp } from "./plan-up.ts";
import { policyOf, type WantedSlot } from "./policy/wanted.ts";
import { needsAnotherPort, poolObstacle } from "./pool.ts";
import { type Decision, isHeldElsewhere, isOwn, type Situation } from "./situation.ts";

/** Decides about every slot and every marked port of one server. An entry that no decision carries is dropped. */
export function planInterfaces(situation: Situation): Decision[] {
  const { providerID, node, server, entries, elsewhere } = situation;
  const wanted = new Map(node.kind === "present" ? node.wanted.slots.map((one) => [one.slot, one]) : []);
  const recorded = new Map(entries.map((entry) => [entry.slot, entry]));
  const taken = new Set(entries.map(({ portID }) => portID));

  const slots = [...new Set([...recorded.keys(), ...wanted.keys()])].slice(0, limits.slotsPerNode);
  const decisions = slots.flatMap((slot): Decision | [] => {
    const [entry, want] = [recorded.get(slot), wanted.get(slot)];
    if (isHeld(slot, situation)) return { kind: "hold", slot, entry };
    if (want && server.gone) return withoutServer(slot, entry, situation) ?? [];
    if (!want || (entry && !stays(entry, want, situation))) return (entry && planDown(entry, situation)) ?? [];
    const standing = poolObstacle(want, situation);
    return standing ? { kind: "rest", slot, entry, standing } : planUp(want, entry, situation, taken);
  });

  const strays = server.ports.flatMap((port): Decision | [] => {
    if (port.mark.kind !== "own" || !isOwn(port, providerID) || isHeldElsewhere(port, providerID)) return [];
    const { slot } = port.mark;
    const claimed = taken.has(port.id) || elsewhere.portIDs.has(port.id) || elsewhere.slots.has(slot);
    if (claimed) return [];
    return isHeld(slot, situation) ? { kind: "hold", slot, entry: undefined } : discard(slot, port, situation);
  });
  return [...decisions, ...strays];
}

/** Whether it is unknown, for now, what is wanted of the slot. */
export function isHeld(slot: string, { node, server, elsewhere }: Situation): boolean {
  if (server.gone) return false;
  if (elsewhere.frozen.has(policyOf(slot))) return true;
  return node.kind === "away" || (node.kind === "present" && node.wanted.frozen.has(policyOf(slot)));
}

/** A release is called off only while the link is still set up, as no detach can then be under way. */
function stays(entry: SetInterface, wanted: WantedSlot, situation: Situation): boolean {
  if (needsAnotherPort(entry, wanted)) return false;
  if (entry.state === "Present") return true;
  const port = situation.server.ports.find(({ id }) => id === entry.portID);
  return port !== undefined && fits(wanted, port) && waitForAgent(entry, situation) !== undefined;
}

/**
 * A created port outlives its server. If neither can be seen, the credentials may be another project's, and to drop the
 * entry would make the agent take down a link that works.
 */
function withoutServer(slot: string, entry: SetInterface | undefined, situation: Situation): Decision | undefined {
  if (entry && situation.server.ports.some(({ id }) => id === entry.portID)) return planDown(entry, situation);
  const message = `The cloud has no server ${situation.providerID}; delete the Node, or check that berth's credentials are for the server's project`;
  const kept = entry?.state === "Present" ? entry : undefined;
  return { kind: "rest", slot, entry: kept, standing: { phase: "Failed", reason: "ServerNotFound", message } };
}

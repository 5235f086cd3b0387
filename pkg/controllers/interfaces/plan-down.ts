import type { SetInterface } from "../../apis/node-interface-set.ts";
import type { InterfacePort } from "../../cloudprovider/interfaces.ts";
import { type Decision, type Down, inUse, isHeldElsewhere, isOwn, type Situation } from "./situation.ts";

const AGENT_PATIENCE_MS = 2 * 60_000;

/** The next thing to do about an entry that is to go. Undefined drops it and leaves its port as it is. */
export function planDown(recorded: SetInterface, situation: Situation): Decision | undefined {
  const { providerID, server, elsewhere } = situation;
  const { slot, portID } = recorded;
  if (elsewhere.slots.has(slot) || elsewhere.portIDs.has(portID)) return undefined;
  const port = server.ports.find(({ id }) => id === portID);
  const entry = releasing(recorded, situation.now);
  const waiting = waitForAgent(entry, situation);
  if (waiting) return waiting;
  if (!port || entry.origin === "Adopted" || !isOwn(port, providerID)) return undefined;
  if (isHeldElsewhere(port, providerID)) return { kind: "rest", slot, entry, standing: inUse(port) };
  return {
    ...discard(slot, port, situation),
    entry,
    disposal: entry.deletionPolicy === "Retain" ? "disown" : "delete",
  };
}

/** For a port that no entry records, and that no agent has therefore set up. */
export function discard(slot: string, { id, attachedTo }: InterfacePort, { server }: Situation): Down {
  const detach = attachedTo !== undefined && !server.gone;
  return { kind: "down", slot, entry: undefined, portID: id, detach, disposal: "delete" };
}

/** Undefined once the port may be taken from the Node. */
export function waitForAgent(entry: SetInterface, { now, node, server, links }: Situation): Decision | undefined {
  const { slot, portID } = entry;
  const link = links.find((one) => one.slot === slot && one.portID === portID);
  if (server.gone || link?.phase === "Released") return undefined;
  const rest = (reason: string, message: string) =>
    ({ kind: "rest", slot, entry, standing: { portID, phase: "Detaching", reason, message } }) as const;

  if (entry.podIPs && node.kind === "present") {
    return link?.reason === "InUse"
      ? rest("InUse", "Pods have addresses of the pool; the port is released once they have gone, so drain the Node")
      : rest(
          "WaitingForAgent",
          "Pods may have addresses of the pool, so the port stays until berth-node has released it",
        );
  }
  if (entry.device && node.kind === "present") {
    return link?.reason === "InUse"
      ? rest("InUse", "A pod uses the device; the port is released once that pod has gone")
      : rest("WaitingForAgent", "A pod may use the device, so the port stays until berth-node has released it");
  }
  const recheckMs = releasingSince(entry, now) + AGENT_PATIENCE_MS - now;
  if (recheckMs <= 0) return undefined;
  return { ...rest("WaitingForAgent", "berth-node has two minutes to undo the link's settings"), recheckMs };
}

/** The time is in the set, so it outlasts a leader. One that another leader's clock put in the future counts as now. */
export function releasingSince(entry: SetInterface, now: number): number {
  const since = Date.parse(entry.releasingSince ?? "");
  return entry.state === "Releasing" && since <= now ? since : now;
}

function releasing(entry: SetInterface, now: number): SetInterface {
  return { ...entry, state: "Releasing", releasingSince: new Date(releasingSince(entry, now)).toISOString() };
}

/** The rules for an entry with `podIPs`. Its addresses are the pool controller's business. */
import type { SetInterface } from "../../apis/node-interface-set.ts";
import type { Node } from "../../kube/objects.ts";
import { parseQuantity, UNIT } from "../../kube/quantity.ts";
import type { Problem } from "../node/problems.ts";
import { policyOf, type WantedSlot } from "./policy/wanted.ts";
import { isOwn, type Situation, type Standing } from "./situation.ts";

/** Why the slot cannot be the Node's one pool. Undefined if it can, or asks for none. */
export function poolObstacle({ slot, entry }: WantedSlot, situation: Situation): Standing | undefined {
  const { node, entries } = situation;
  if (!entry.podIPs || node.kind !== "present") return undefined;
  const { pools } = node.wanted;
  const recorded = entries.find(({ podIPs }) => podIPs);
  // If the set was lost, only the attached port tells which pool the pods live on.
  const holder = recorded?.slot ?? pools.find((one) => hasAttachedPort(one, situation)) ?? pools[0];
  if (holder === undefined || holder === slot) return undefined;
  if (!pools.includes(holder) && !node.wanted.frozen.has(policyOf(holder))) {
    const message = `A Node has one pool, and ${holder} stays until its pods have gone; drain the Node`;
    return { phase: "Pending", reason: "WaitingForRelease", message };
  }
  const message = `A Node has one pool, and this one's is ${holder}; change a nodeSelector so that only one policy with podIPs selects it`;
  return { phase: "Failed", reason: "Conflict", message };
}

const hasAttachedPort = (slot: string, { providerID, server }: Situation): boolean =>
  server.ports.some(
    (port) =>
      port.attachedTo === providerID && isOwn(port, providerID) && port.mark.kind === "own" && port.mark.slot === slot,
  );

/** An entry that is removed and added again gets past the API server's rules on what cannot change. */
export function needsAnotherPort({ podIPs: held }: SetInterface, { entry: { podIPs } }: WantedSlot): boolean {
  return held?.mode !== podIPs?.mode || (held?.mode === "Static" && held.maxIPs !== podIPs?.maxIPs);
}

/** What a person should know about the Node's pool, though berth carries on. */
export function poolWarnings(node: Node, { entries, server }: Situation): Problem[] {
  const pool = entries.find(({ podIPs, state }) => podIPs && state === "Present");
  if (!pool?.podIPs || server.gone) return [];
  const problems: Problem[] = [];
  if (!server.ports.some(({ id }) => id === pool.portID)) {
    problems.push({
      reason: "PoolPortLost",
      message: `Port ${pool.portID} of ${pool.slot} is gone, and the Node's pods have lost their addresses with it; berth makes a new port, so delete those pods to give them new ones`,
    });
  }
  const [maxPods, { maxIPs }] = [maxPodsOf(node), pool.podIPs];
  if (maxPods > maxIPs) {
    problems.push({
      reason: "MaxPodsExceedsMaxIPs",
      message: `The kubelet takes ${maxPods} pods and the pool ${pool.slot} has at most ${maxIPs} addresses, so pods may be scheduled here that cannot start; lower the kubelet's maxPods or raise podIPs.maxIPs`,
    });
  }
  return problems;
}

const maxPodsOf = ({ status }: Node): number => Number((parseQuantity(status.allocatable?.pods ?? "0") ?? 0n) / UNIT);

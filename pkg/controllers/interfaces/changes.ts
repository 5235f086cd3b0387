import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../cloudprovider/forecast.ts";
import type { Problem } from "../node/problems.ts";
import { planDown } from "./plan-down.ts";
import { planInterfaces } from "./plan.ts";
import type { Decision, Situation, Up } from "./situation.ts";
import { entriesOf } from "./status.ts";

interface About {
  readonly name: string;
  readonly hasSet: boolean;
  /** Ends the detail of each release. */
  readonly delay: string;
}

/** One server's plan in words. A release that waits for the agent is told as what it ends in. */
export function describePlan(situation: Situation, about: About): { changes: Change[]; problems: Problem[] } {
  const first = planInterfaces(situation);
  const outcomes = first.flatMap((decision) => {
    if (decision.kind !== "rest" || decision.standing.phase !== "Detaching" || !decision.entry) {
      return { decision, delay: about.delay };
    }
    const { slot, portID } = decision.entry;
    const later = planDown(decision.entry, { ...situation, links: [{ slot, portID, phase: "Released" }] });
    return later ? { decision: later, delay: `${about.delay}, after a wait (${decision.standing.message})` } : [];
  });
  const decisions = outcomes.map(({ decision }) => decision);
  return {
    changes: [
      ...setChanges(decisions, situation, about),
      ...outcomes.flatMap(({ decision, delay }) => portChange(decision, situation, delay) ?? []),
    ],
    problems: decisions.flatMap((decision) => {
      if (decision.kind !== "rest" || decision.standing.reason === undefined) return [];
      return { reason: decision.standing.reason, message: decision.slot, detail: decision.standing.message };
    }),
  };
}

function setChanges(decisions: readonly Decision[], { node, entries }: Situation, about: About): Change[] {
  const change = (action: Change["action"], detail: string): Change[] => [
    { action, kind: "NodeInterfaceSet", name: about.name, detail },
  ];
  const staying = decisions.filter(({ kind }) => kind !== "down");
  if (!about.hasSet) return node.kind === "present" && staying.length > 0 ? change("create", "") : [];
  if (staying.length === 0) return change("delete", `no interface remains${about.delay}`);
  const after = entriesOf(staying);
  const entryOf = (slot: string, all: typeof entries) => all.find((entry) => entry.slot === slot);
  const slots = [...new Set([...entries, ...after].map(({ slot }) => slot))];
  const differing = slots.filter((slot) => !isDeepStrictEqual(entryOf(slot, entries), entryOf(slot, after)));
  return differing.length > 0 ? change("change", `what it records of ${differing.join(", ")}`) : [];
}

function portChange(decision: Decision, { entries }: Situation, delay: string): Change | undefined {
  const { slot, entry } = decision;
  const port = (action: Change["action"], name: string, detail: string): Change => ({
    action,
    kind: "port",
    name,
    detail,
  });
  switch (decision.kind) {
    case "up":
      return port(decision.port ? "change" : "create", decision.port?.id ?? "", purposeOf(decision));
    case "down":
      return decision.disposal === "delete"
        ? port("delete", decision.portID, `no longer wanted as ${slot}${delay}`)
        : port("change", decision.portID, `detach, unmark and keep it, as it is no longer wanted as ${slot}${delay}`);
    case "rest":
      if (!entry || entries.some(({ portID }) => portID === entry.portID)) return undefined;
      return port("adopt", entry.portID, `as ${slot}`);
    case "hold":
      return undefined;
  }
}

function purposeOf({ slot, wanted, port, attach, update }: Up): string {
  if (port) return `${[update && "set its security", attach && "attach it"].filter(Boolean).join(" and ")}, as ${slot}`;
  const pool = wanted.entry.podIPs ? ", with a pool of pod addresses" : "";
  return `on network ${wanted.resolved.networkID}, attached as ${slot}${pool}`;
}

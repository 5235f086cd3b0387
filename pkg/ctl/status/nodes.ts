import { HOLD_CONDITIONS } from "../../controllers/hooks/condition.ts";
import { isDown, SHUTDOWN_TAINT } from "../../controllers/lifecycle/plan.ts";
import { hasTaint, isInitialized, isManaged } from "../../controllers/node/state.ts";
import { CONDITIONS } from "../../controllers/route/verdict.ts";
import type { Event, Node } from "../../kube/objects.ts";
import type { Finding, Note } from "./answer.ts";
import type { Facts } from "./facts.ts";
import { about, conditionOf, deletionNotes, fromCondition, problem, waiting } from "./notes.ts";

export function nodeFindings({ nodes = [], nodeWarnings = [], lifecycleWarnings = [], now }: Facts): Finding[] {
  const [latest, latestOfDown] = [latestByUID(nodeWarnings), latestByUID(lifecycleWarnings)];
  return nodes.filter(isManaged).flatMap((node) => {
    const notes = [...holdsOn(node), ...unrouted(node), ...deletionNotes(node, now)];
    if (!isInitialized(node) && !conditionOf(node, HOLD_CONDITIONS.beforeInitialize))
      notes.push(uninitialized(node, latest.get(node.metadata.uid)));
    if (isDown(node)) notes.push(...whyDown(node, latestOfDown.get(node.metadata.uid)));
    if (hasTaint(node, SHUTDOWN_TAINT)) notes.push(problem("ServerShutDown", "its server is shut down"));
    return about("Node", node.metadata.name, notes);
  });
}

function latestByUID(events: readonly Event[]) {
  const oldestFirst = events.toSorted((a, b) => Date.parse(a.lastTimestamp) - Date.parse(b.lastTimestamp));
  return new Map(oldestFirst.map((event) => [event.involvedObject.uid, event]));
}

/** A Warning from before the Node last changed is about an earlier outage. */
function whyDown(node: Node, warning: Event | undefined): Note[] {
  const since = conditionOf(node, "Ready")?.lastTransitionTime;
  if (!warning || Date.parse(warning.lastTimestamp) < Date.parse(since ?? "")) return [];
  return [problem(warning.reason, warning.message, since)];
}

const holdsOn = (node: Node): Note[] =>
  Object.entries(HOLD_CONDITIONS).flatMap(([point, type]) => {
    const hold = conditionOf(node, type);
    if (!hold) return [];
    const note = fromCondition(hold.reason === "HookFailed" ? "problem" : "waiting", hold);
    return { ...note, message: `${point}: ${note.message}` };
  });

/** Network plugins write this condition too, with reasons of their own. */
function unrouted(node: Node): Note[] {
  const { type, status, reason } = CONDITIONS.unrouted;
  const shown = conditionOf(node, type);
  return shown?.status === status && shown.reason === reason ? [fromCondition("problem", shown)] : [];
}

function uninitialized({ metadata: { creationTimestamp: since } }: Node, warning: Event | undefined): Note {
  return warning
    ? problem(warning.reason, `it is not initialised: ${warning.message}`, since)
    : waiting("Uninitialized", "it takes no ordinary Pod until berth-ccm has initialised it", since);
}

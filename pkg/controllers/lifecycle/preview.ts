import type { Instances } from "../../cloudprovider/instances.ts";
import type { Node } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import { forecastFor, PREVIEW_MAX_AGE_MS } from "../forecasts.ts";
import type { Foreseen } from "../node/outlook.ts";
import { foresee, ifHooksAllow, untouched } from "../node/preview.ts";
import { knownProviderID } from "../node/state.ts";
import { DeletionBudget } from "./budget.ts";
import { type Evidence, locate, sourceOf, weigh } from "./evidence.ts";
import { type Action, isDown, planLifecycle, WITHHELD } from "./plan.ts";

interface Parts extends Pick<ControllerContext, "config" | "clock"> {
  readonly instances: Instances;
  readonly hooksFor: (node: Node) => readonly string[];
}

interface Fate {
  readonly node: Node;
  readonly action: Action;
  /** For how long the cap would hold a deletion back. */
  readonly delayMs: number;
}

const isPaused = (action: Action): boolean => action.kind === "warn" && action.problem.reason === WITHHELD.paused;

/** What becomes of each Node if the second look finds what the first does. */
export async function previewLifecycle(parts: Parts, nodes: readonly Node[], signal: AbortSignal): Promise<Foreseen[]> {
  const { nodeLifecycle } = parts.config;
  const evidence = await lookTwice(parts, nodes, signal);
  const freshBudget = () => new DeletionBudget(nodeLifecycle.maxDeletions, parts.clock);
  let budget = freshBudget();
  let windows = 0;
  let remaining = nodes.length;
  const planned = nodes.map((node): Fate => {
    const { uid } = node.metadata;
    const plan = () =>
      planLifecycle(node, evidence.get(node), { ...nodeLifecycle, paused: !budget.allows(uid, remaining) });
    let action = plan();
    // The cap only puts a deletion off until the next window, unless it allows none in that either.
    if (isPaused(action) && freshBudget().allows(uid, remaining)) {
      budget = freshBudget();
      windows++;
      action = plan();
    }
    if (action.kind === "delete") {
      budget.spend(uid);
      remaining--;
    }
    return { node, action, delayMs: windows * nodeLifecycle.maxDeletions.windowMs };
  });
  return Promise.all(planned.map((fate) => outcomeOf(parts, fate, signal)));
}

async function lookTwice({ instances, config }: Parts, nodes: readonly Node[], signal: AbortSignal) {
  const evidence = new Map<Node, Evidence>();
  const down = nodes.filter(isDown);
  if (down.length === 0) return evidence;
  const { confirmAfterMs } = config.nodeLifecycle;
  const inventory = await instances.inventory(PREVIEW_MAX_AGE_MS, signal);
  const source = sourceOf(inventory, nodes);
  for (const node of down) {
    const lookup = await locate(node, (identity) => inventory.find(identity));
    const lookAt = (time: number) => ({ lookup, source, began: time, ended: time });
    evidence.set(node, weigh(weigh(undefined, lookAt(0), confirmAfterMs), lookAt(confirmAfterMs), confirmAfterMs));
  }
  return evidence;
}

async function outcomeOf(parts: Parts, { node, action, delayMs }: Fate, signal: AbortSignal): Promise<Foreseen> {
  if (action.kind === "none") return untouched(node);
  if (action.kind === "warn") return foresee(node, { problems: [action.problem] });
  if (action.kind !== "delete") return foresee(node, { edit: { taints: action.taints } });

  const server = knownProviderID(node);
  if ((await locate(node, (identity) => parts.instances.probe(identity, signal))).kind !== "missing") {
    const message = `The cloud's list lacks the server ${server}, but the cloud knows it when asked, so the Node stays.`;
    return foresee(node, { problems: [{ reason: WITHHELD.unconfirmed, message }] });
  }
  const seconds = parts.config.nodeLifecycle.confirmAfterMs / 1000;
  const detail = `it is not Ready and its server ${server} is gone; deleted once a second look, ${seconds} s later, agrees${ifHooksAllow(parts.hooksFor(node))}`;
  const changes = [{ action: "delete", kind: "Node", name: node.metadata.name, detail }] as const;
  const message = `nodeLifecycle.maxDeletions only delays this: the Node IS DELETED about ${delayMs / 1000} s after the first.`;
  const problems = delayMs > 0 ? [{ reason: WITHHELD.paused, message }] : [];
  return { after: undefined, forecast: forecastFor(node, { changes, problems }) };
}

import type { NodeInterfaceSet, SetInterface } from "../../apis/node-interface-set.ts";
import type { Node } from "../../kube/objects.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import { isManaged } from "../node/state.ts";
import { hasFinalizer } from "./finalizer.ts";
import { cacheIsBehind, Pass, type PassParts, type Subject } from "./pass.ts";
import { policyOf, type Wanted, type Wants } from "./policy/wanted.ts";
import { type Caches, primaryAddressOf, type Roster } from "./roster.ts";
import { Setbacks } from "./setbacks.ts";
import type { NodeState } from "./situation.ts";

export const NODE_PATIENCE_MS = 10 * 60_000;
/** A successor that cannot be made holds up the clean-up. Without the bequest, the marks still lead to the ports. */
const BEQUEST_PATIENCE_MS = 10 * 60_000;

interface Parts extends PassParts {
  readonly context: PassParts["context"] & Pick<ControllerContext, "cluster">;
  readonly caches: Caches;
  readonly wants: Wants;
}

interface Bequest {
  readonly node: Node;
  readonly spec: NodeInterfaceSet["spec"];
  /** On the monotonic clock. */
  readonly expires: number;
}

/** Works out, for one name, which server is meant and how its Node stands, and hands that to a pass. */
export class Reconciler {
  readonly #parts: Parts;
  readonly #setbacks = new Map<string, Setbacks>();
  /** When a set's Node was first missed. A new leader cannot know, and so waits the whole time again. */
  readonly #missedSince = new Map<string, number>();
  /** What a deleted set held, until its successor is there. */
  readonly #bequests = new Map<string, Bequest>();

  constructor(parts: Parts) {
    this.#parts = parts;
    parts.caches.nodes.onChange((_previous, node) => node && this.#missedSince.delete(node.metadata.name));
    parts.caches.sets.onChange((previous, set) => previous && !set && this.#missedSince.delete(previous.metadata.name));
  }

  /** Lets work that has failed be tried at once. */
  hasten(name: string): void {
    this.#setbacks.get(name)?.hasten();
  }

  async reconcile(name: string, signal: AbortSignal): Promise<Outcome> {
    const { caches, context, roster, wants } = this.#parts;
    const [node, set] = [caches.nodes.get(name), caches.sets.get(name)];
    if (set && set.spec.clusterID !== context.cluster.id) return this.#leaveAlone(set, signal);
    const bequest = this.#bequests.get(name);
    if (!bequest || bequest.expires <= context.clock.monotonic() || (set && hasFinalizer(set)))
      this.#bequests.delete(name);
    // Someone else's finalizer may keep the set, which then goes on serving.
    else if (set) this.#bequests.set(name, { ...bequest, spec: set.spec });
    else return this.#inherit(bequest, signal);

    const providerID = roster.serverOf(set ?? node);
    if (!providerID) {
      this.#setbacks.delete(name);
      return set ? this.#leaveAlone(set, signal) : done;
    }
    const pass = (state: NodeState) => this.#pass({ name, providerID, state, node, set }, signal);

    if (!node) return this.#withoutNode(name, pass);
    const absence = absenceOf(node, providerID, roster);
    if (absence) return pass(absence);
    return wants.during(node, async (wanted) => {
      if (set?.metadata.deletionTimestamp && isNeeded(set, wanted) && (await this.#canRemake(node, set, signal))) {
        return this.#bequeath(node, set, signal);
      }
      return pass(presence(node, wanted));
    });
  }

  async #withoutNode(name: string, pass: (state: NodeState) => Promise<Outcome>): Promise<Outcome> {
    const now = this.#parts.context.clock.monotonic();
    const since = this.#missedSince.get(name) ?? now;
    this.#missedSince.set(name, since);
    const left = since + NODE_PATIENCE_MS - now;
    if (left <= 0) return pass({ kind: "gone" });
    const outcome = await pass({ kind: "away" });
    return outcome.kind === "wait" && outcome.ms < left ? outcome : wait(left, "the Node may return");
  }

  async #pass(subject: Omit<Subject, "policies" | "setbacks">, signal: AbortSignal): Promise<Outcome> {
    const { caches, context } = this.#parts;
    const policies = new Map(Array.from(caches.policies.values(), (policy) => [policy.metadata.name, policy]));
    const setbacks = this.#setbacks.get(subject.name) ?? new Setbacks(context.clock);
    this.#setbacks.set(subject.name, setbacks);
    try {
      return await new Pass(this.#parts, { ...subject, policies, setbacks }).run(signal);
    } finally {
      if (setbacks.size === 0) this.#setbacks.delete(subject.name);
    }
  }

  /** A deleted set that can have no successor goes on serving, as it is all that leads to a safe release. */
  async #canRemake(node: Node, set: NodeInterfaceSet, signal: AbortSignal): Promise<boolean> {
    const { warnings, writer } = this.#parts;
    const obstacle = await writer.obstacleToRemaking(node, set, signal);
    if (!obstacle) return true;
    const message =
      "The set cannot be made again, so it stays until its ports are released; delete the policies to release them";
    warnings.raise(set, { reason: "SetStillNeeded", message, detail: obstacle.message });
    return false;
  }

  /** A deletion cannot be undone, so the set is let go and made again. Its disappearance brings the next pass. */
  async #bequeath(node: Node, set: NodeInterfaceSet, signal: AbortSignal): Promise<Outcome> {
    const { context, roster, writer } = this.#parts;
    const { name } = set.metadata;
    // The garbage collector may have heard of the Node's deletion before the cache has.
    if (!(await roster.confirms(name, { node, set }, new Map(), signal))) return cacheIsBehind;
    this.#bequests.set(name, { node, spec: set.spec, expires: context.clock.monotonic() + BEQUEST_PATIENCE_MS });
    await writer.remove(set, signal);
    return done;
  }

  async #inherit({ node, spec }: Bequest, signal: AbortSignal): Promise<Outcome> {
    await this.#parts.writer.create(node, spec.providerID, spec.interfaces, signal);
    this.#bequests.delete(node.metadata.name);
    return done;
  }

  async #leaveAlone(set: NodeInterfaceSet, signal: AbortSignal): Promise<Outcome> {
    const { context, warnings, writer } = this.#parts;
    const problem = whyLeftAlone(set, context.cluster.id);
    warnings.raise(set, problem);
    await writer.report(set, set.status?.ports ?? [], { status: "False", ...problem }, signal);
    return done;
  }
}

/** Undefined if the Node stands for that server, and is berth's to serve. */
export function absenceOf(node: Node, providerID: string, roster: Roster): NodeState | undefined {
  if (!node.spec.providerID || !isManaged(node)) return { kind: "away" };
  return roster.serverOf(node) === providerID ? undefined : { kind: "gone" };
}

export const presence = (node: Node, wanted: Wanted): NodeState => ({
  kind: "present",
  wanted,
  primaryAddress: primaryAddressOf(node),
});

/** For a set of another cluster or another cloud. */
export function whyLeftAlone(set: NodeInterfaceSet, ownID: string): { reason: string; message: string } {
  const { clusterID, providerID } = set.spec;
  return clusterID === ownID
    ? {
        reason: "ForeignInstance",
        message: `${providerID} is no server of this cloud, so berth changes nothing here; check the region in its credentials`,
      }
    : {
        reason: "ClusterIDMismatch",
        message: `The ports were made under the cluster ID ${clusterID}, and this is ${ownID}, so berth changes nothing here; if it is the same cluster, pass --cluster-id=${clusterID}`,
      };
}

/** Only the set knows that a port is being released, so it is not let go before that has ended. */
function isNeeded({ spec: { interfaces } }: NodeInterfaceSet, { slots, frozen }: Wanted): boolean {
  const stays = ({ slot, state }: SetInterface) =>
    state === "Present" && (frozen.has(policyOf(slot)) || slots.some((wanted) => wanted.slot === slot));
  return slots.length + interfaces.length > 0 && interfaces.every(stays);
}

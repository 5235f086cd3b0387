import { isDeepStrictEqual } from "node:util";
import type { InterfacePolicy } from "../../../apis/interface-policy.ts";
import type { NodeInterfaceSet } from "../../../apis/node-interface-set.ts";
import type { Interfaces } from "../../../cloudprovider/interfaces.ts";
import { patiently } from "../../../cloudprovider/waiting.ts";
import type { Informer } from "../../../kube/informer.ts";
import type { KubeObject, Node } from "../../../kube/objects.ts";
import type { Environment } from "../../../runtime/environment.ts";
import { type Reconcile, ReconcileLoop } from "../../../runtime/loop.ts";
import { done, type Outcome, wait } from "../../../runtime/outcome.ts";
import { replanning } from "../../replanning.ts";
import { hasFinalizer } from "../finalizer.ts";
import { Census } from "./census.ts";
import { leftoversOf } from "./leftovers.ts";
import { farewell, readiness, validity } from "./status.ts";
import { judge, type Verdict, wantedBy } from "./verdict.ts";
import type { Wanted, Wants } from "./wanted.ts";
import { PolicyWriter, type WriterContext } from "./writer.ts";

export interface PolicyParts {
  readonly interfaces: Pick<Interfaces, "resolve" | "list" | "canonical">;
  readonly policies: Informer<InterfacePolicy>;
  readonly sets: Informer<NodeInterfaceSet>;
  readonly nodes: Informer<Node>;
}

/** What is known of one generation of a policy. */
interface Known {
  readonly census: Census;
  verdict?: Verdict;
}

/** An invalid policy is looked at more often, as someone is probably mending the cloud for it. */
const JUDGE_AGAIN_MS = { valid: 5 * 60_000, invalid: 30_000 };
/** Changes of Nodes that come within this time share a write of the status. */
const GATHER_MS = 500;
const POLICY_CHANGED = wait(250, "the policy has changed");
const LIST_AGAIN_MS = { onNodes: 15_000, orphans: 60_000 };

/** Turns the policies into what each Node should have, and keeps their finalizers and status. */
export class Policies implements Wants {
  readonly #parts: PolicyParts;
  readonly #writer: PolicyWriter;
  readonly #known = new Map<string, Known>();
  readonly #listeners: ((nodeName: string) => void)[] = [];
  /** What each running pass was given. */
  readonly #passes = new Set<Wanted>();
  /** Two loops, so that a slow cloud never holds up a status. */
  readonly #cloudLoop: ReconcileLoop;
  readonly #statusLoop: ReconcileLoop;

  constructor(context: WriterContext & Environment, parts: PolicyParts) {
    this.#parts = parts;
    this.#writer = new PolicyWriter(context, parts.policies);
    const loop = (name: string, reconcile: Reconcile) =>
      new ReconcileLoop({ name, workers: 4, reconcile: patiently(replanning(reconcile, POLICY_CHANGED)) }, context);
    this.#cloudLoop = loop("InterfacePolicies", (name, signal) => this.#reconcile(name, signal));
    this.#statusLoop = loop("InterfacePolicyStatus", (name, signal) => this.#report(name, signal));

    parts.nodes.onChange((previous, current) => {
      const inputs = (node?: Node) => node && [node.metadata.labels, node.spec.providerID];
      if (!isDeepStrictEqual(inputs(previous), inputs(current))) this.#recount(current ?? previous);
    });
    parts.sets.onChange((previous, current) => this.#recount(current ?? previous));
    parts.policies.onChange((previous, current) => this.#policyChanged(previous, current));
  }

  /** Call it once the informers have synced. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#cloudLoop.run(signal), this.#statusLoop.run(signal)]);
  }

  wantedOn(node: Node): Wanted {
    return wantedBy(this.#parts.policies.values(), node, (policy) =>
      hasFinalizer(policy) ? this.#known.get(policy.metadata.name)?.verdict : undefined,
    );
  }

  async during<T>(node: Node, pass: (wanted: Wanted) => Promise<T>): Promise<T> {
    const wanted = this.wantedOn(node);
    this.#passes.add(wanted);
    try {
      return await pass(wanted);
    } finally {
      this.#passes.delete(wanted);
      for (const { policy } of wanted.slots) this.#hastenDeletion(policy);
    }
  }

  onChange(listener: (nodeName: string) => void): void {
    this.#listeners.push(listener);
  }

  #policyChanged(previous: InterfacePolicy | undefined, current: InterfacePolicy | undefined): void {
    const name = (current ?? previous)?.metadata.name ?? "";
    const before = this.#known.get(name);
    if (!current) {
      this.#known.delete(name);
      return this.#tell(before);
    }
    // A deletion raises the generation too.
    const renewed = previous?.metadata.generation !== current.metadata.generation;
    if (renewed) this.#known.set(name, { census: this.#takeCensus(current) });
    if (renewed || (previous && hasFinalizer(previous) !== hasFinalizer(current))) {
      this.#cloudLoop.add(name);
      // A Node that the policy no longer selects may have kept its pool for it.
      this.#tell(before);
      this.#tell(this.#known.get(name));
    }
    this.#statusLoop.addAfter(name, GATHER_MS);
  }

  #takeCensus(policy: InterfacePolicy): Census {
    const census = new Census(policy, this.#parts.interfaces);
    const { nodes, sets } = this.#parts;
    const names = new Set([...nodes.values(), ...sets.values()].map(({ metadata }) => metadata.name));
    for (const name of names) census.count(name, nodes.get(name), sets.get(name));
    return census;
  }

  #recount(changed: KubeObject | undefined): void {
    const name = changed?.metadata.name ?? "";
    const { nodes, sets } = this.#parts;
    for (const [policy, { census }] of this.#known) {
      if (!census.count(name, nodes.get(name), sets.get(name))) continue;
      this.#statusLoop.addAfter(policy, GATHER_MS);
      this.#hastenDeletion(policy);
    }
  }

  #hastenDeletion(name: string): void {
    if (this.#parts.policies.get(name)?.metadata.deletionTimestamp) this.#cloudLoop.add(name);
  }

  #tell(known: Known | undefined): void {
    if (!known) return;
    for (const name of new Set([...known.census.matched, ...known.census.holders])) this.#wake(name);
  }

  #wake(nodeName: string): void {
    for (const listener of this.#listeners) listener(nodeName);
  }

  async #reconcile(name: string, signal: AbortSignal): Promise<Outcome> {
    const policy = this.#parts.policies.get(name);
    const known = this.#known.get(name);
    if (!policy || !known) return done;
    if (policy.metadata.deletionTimestamp) return hasFinalizer(policy) ? this.#release(name, known, signal) : done;

    await this.#writer.addFinalizer(policy, signal);
    const verdict = await judge(policy, this.#parts.interfaces, signal).catch((error: unknown) => {
      // An outage does not overturn what the cloud has said before.
      if (!known.verdict && !signal.aborted) this.#settle(name, known, { kind: "unknown" });
      throw error;
    });
    this.#settle(name, known, verdict);
    this.#cloudLoop.addAfter(name, JUDGE_AGAIN_MS[verdict.kind === "valid" ? "valid" : "invalid"]);
    return done;
  }

  #settle(name: string, known: Known, verdict: Verdict): void {
    if (isDeepStrictEqual(known.verdict, verdict)) return;
    known.verdict = verdict;
    if (verdict.kind === "valid") this.#tell(known);
    this.#statusLoop.add(name);
  }

  async #release(name: string, { census }: Known, signal: AbortSignal): Promise<Outcome> {
    const { interfaces, nodes, sets, policies } = this.#parts;
    const inUse = () =>
      census.holders.size > 0 || [...this.#passes].some(({ slots }) => slots.some(({ policy }) => policy === name));
    // The end of the last use queues the policy again.
    if (inUse()) return done;

    const { own } = await interfaces.list(signal);
    const left = leftoversOf(name, own, [...nodes.values(), ...sets.values()], interfaces);
    if (left.kind === "onNodes") for (const nodeName of left.names) this.#wake(nodeName);
    if (left.kind !== "none") return wait(LIST_AGAIN_MS[left.kind], "the cloud still has ports of the policy");

    const policy = policies.get(name);
    if (policy?.metadata.deletionTimestamp && !inUse()) await this.#writer.removeFinalizer(policy, signal);
    return done;
  }

  async #report(name: string, signal: AbortSignal): Promise<Outcome> {
    const policy = this.#parts.policies.get(name);
    const { verdict, census } = this.#known.get(name) ?? {};
    if (!policy || !census) return done;
    if (policy.metadata.deletionTimestamp) await this.#writer.setStatus(policy, [farewell(census)], census, signal);
    else if (verdict)
      await this.#writer.setStatus(policy, [validity(verdict), readiness(verdict, census)], census, signal);
    return done;
  }
}

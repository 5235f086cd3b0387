import { isDeepStrictEqual } from "node:util";
import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import type { NodeInterfaceSet, PortStatus, SetInterface } from "../../apis/node-interface-set.ts";
import type { Interfaces } from "../../cloudprovider/interfaces.ts";
import type { Node } from "../../kube/objects.ts";
import { done, type Outcome, wait } from "../../runtime/outcome.ts";
import type { ControllerContext } from "../controller.ts";
import type { Warnings } from "../node/warnings.ts";
import type { CloudView } from "./cloud-view.ts";
import { entryFor } from "./entry.ts";
import { planInterfaces } from "./plan.ts";
import { policyOf } from "./policy/wanted.ts";
import { poolWarnings } from "./pool.ts";
import type { Roster } from "./roster.ts";
import type { Setbacks } from "./setbacks.ts";
import { type Decision, isWork, type NodeState, type ServerView, type Situation, type Work } from "./situation.ts";
import { entriesOf, portStatuses, readiness } from "./status.ts";
import { stepsFor } from "./steps.ts";
import type { SetWriter } from "./writer.ts";

export interface PassParts {
  readonly context: Pick<ControllerContext, "clock" | "events" | "executor" | "log">;
  readonly interfaces: Interfaces;
  readonly view: CloudView;
  readonly roster: Roster;
  readonly writer: SetWriter;
  readonly warnings: Warnings;
  /** For what is wrong while every slot is well, when `warnings` forgets what it has said. */
  readonly advice: Warnings;
}

/** One name and one server, with the objects as the caches held them when the pass began. */
export interface Subject {
  readonly name: string;
  readonly providerID: string;
  readonly state: NodeState;
  readonly node: Node | undefined;
  readonly set: NodeInterfaceSet | undefined;
  readonly policies: ReadonlyMap<string, InterfacePolicy>;
  readonly setbacks: Setbacks;
}

interface Planned {
  readonly situation: Situation;
  readonly decisions: readonly Decision[];
}

export const cacheIsBehind = wait(1000, "a cache is behind");

export function situationOf(
  { name, providerID, state, set }: Pick<Subject, "name" | "providerID" | "state" | "set">,
  server: ServerView,
  roster: Roster,
  now: number,
): Situation {
  const [entries, links] = [set?.spec.interfaces ?? [], set?.status?.links ?? []];
  return { now, providerID, node: state, server, entries, links, elsewhere: roster.elsewhere(name, providerID) };
}

/** Observes one server, plans, runs the plan, and records the result in the set. */
export class Pass {
  readonly #parts: PassParts;
  readonly #subject: Subject;
  readonly #recorded: readonly SetInterface[];
  readonly #shown: readonly PortStatus[];

  constructor(parts: PassParts, subject: Subject) {
    this.#parts = parts;
    this.#subject = subject;
    this.#recorded = subject.set?.spec.interfaces ?? [];
    this.#shown = subject.set?.status?.ports ?? [];
  }

  async run(signal: AbortSignal): Promise<Outcome> {
    const { view, writer } = this.#parts;
    const { providerID, setbacks } = this.#subject;
    const recalled = view.recall(providerID);
    const guess = recalled && this.#plan(recalled);
    const planned = guess && this.#changesNothing(guess) ? guess : this.#plan(await view.look(providerID, signal));
    if (!(await this.#mayRelease(planned.decisions, signal))) return cacheIsBehind;
    this.#advise(planned.situation);

    // The set comes before the first port: after a crash it leads to the server, whatever else has gone by then.
    let set = await this.#ensureSet(planned.decisions, signal);
    set &&= await writer.record(writer.latest(set), entriesOf(planned.decisions), signal);
    const decisions = await this.#execute(planned, signal);
    setbacks.retain(decisions.filter(isWork));

    const ports = portStatuses(decisions, planned.situation, this.#shown, setbacks);
    this.#warn(ports);
    if (set && this.#retires(decisions, ports)) {
      await writer.remove(writer.latest(set), signal);
    } else if (set) {
      set = writer.latest(await writer.record(writer.latest(set), entriesOf(decisions), signal));
      await writer.report(set, ports, readiness(ports, set), signal);
    }
    const delays = decisions.flatMap((one) => {
      return (isWork(one) ? setbacks.of(one)?.retryInMs : one.kind === "rest" ? one.recheckMs : undefined) ?? [];
    });
    return delays.length > 0 ? wait(Math.max(0, Math.min(...delays)), "a port is not where it should be yet") : done;
  }

  #plan(server: ServerView): Planned {
    const situation = situationOf(this.#subject, server, this.#parts.roster, this.#parts.context.clock.now());
    return { situation, decisions: planInterfaces(situation) };
  }

  #dueWork(decisions: readonly Decision[]): Work[] {
    return decisions.filter(isWork).filter((work) => this.#subject.setbacks.isDue(work));
  }

  #changesNothing({ situation, decisions }: Planned): boolean {
    const gist = (ports: readonly PortStatus[]) => ports.map(({ slot, portID, phase }) => [slot, portID, phase]);
    const ports = portStatuses(decisions, situation, this.#shown, this.#subject.setbacks);
    return (
      !this.#retires(decisions, ports) &&
      this.#dueWork(decisions).length === 0 &&
      isDeepStrictEqual(entriesOf(decisions), this.#recorded) &&
      isDeepStrictEqual(gist(ports), gist(this.#shown))
    );
  }

  #retires(decisions: readonly Decision[], ports: readonly PortStatus[]): boolean {
    return this.#subject.set !== undefined && decisions.length === 0 && ports.length === 0;
  }

  /** Nothing is taken from a Node on the word of a cache. */
  async #mayRelease(decisions: readonly Decision[], signal: AbortSignal): Promise<boolean> {
    const stays = ({ slot }: SetInterface) =>
      decisions.some((one) => one.slot === slot && one.entry?.state === "Present");
    const leaving = [
      ...this.#recorded.filter((entry) => entry.state === "Present" && !stays(entry)),
      ...this.#dueWork(decisions).filter(({ kind }) => kind === "down"),
    ];
    if (leaving.length === 0) return true;
    const { name, policies } = this.#subject;
    const concerned = new Map(leaving.map(({ slot }) => [policyOf(slot), policies.get(policyOf(slot))]));
    return this.#parts.roster.confirms(name, this.#subject, concerned, signal);
  }

  async #ensureSet(decisions: readonly Decision[], signal: AbortSignal): Promise<NodeInterfaceSet | undefined> {
    const { writer } = this.#parts;
    const { set, state, providerID } = this.#subject;
    const node = state.kind === "present" ? this.#subject.node : undefined;
    if (set) return decisions.length > 0 ? writer.claim(writer.latest(set), node, signal) : set;
    return node && decisions.length > 0 ? writer.create(node, providerID, entriesOf(decisions), signal) : undefined;
  }

  /** Gives the decisions as they stand afterwards: work that is done has become a rest, or has gone. */
  async #execute({ situation, decisions }: Planned, signal: AbortSignal): Promise<readonly Decision[]> {
    const { context, interfaces, view } = this.#parts;
    const { name, providerID, setbacks } = this.#subject;
    const work = this.#dueWork(decisions);
    if (work.length === 0) return decisions;

    const results = new Map<Decision, Decision[]>();
    const ports = new Map(situation.server.ports.map((port) => [port.id, port]));
    const steps = stepsFor(work, {
      interfaces,
      providerID,
      setbacks,
      onUp: (up, port) => {
        const standing = { portID: port.id, phase: "Attached" } as const;
        results.set(up, [{ kind: "rest", slot: up.slot, entry: entryFor(up.wanted, port), standing }]);
        ports.set(port.id, port);
        if (up.attach) this.#tell("InterfaceAttached", `Attached port ${port.id} as ${up.slot}`);
        else this.#tell("InterfaceUpdated", `Set the security of port ${port.id} as ${up.slot} asks`);
      },
      onDown: (down) => {
        results.set(down, []);
        ports.delete(down.portID);
        const verb = down.disposal === "delete" ? "Deleted" : "Unmarked and kept";
        this.#tell("InterfaceReleased", `${verb} port ${down.portID} of ${down.slot}`);
      },
    });
    try {
      await context.executor.execute({ name: `interfaces of ${name}`, steps }, signal);
    } finally {
      // A call that failed may have landed all the same.
      const known = results.size === work.length;
      view.learn(providerID, known ? { ...situation.server, ports: [...ports.values()] } : undefined);
    }
    signal.throwIfAborted();
    return decisions.flatMap((decision) => results.get(decision) ?? decision);
  }

  #tell(reason: string, message: string): void {
    const { name, node, set } = this.#subject;
    const { events, log } = this.#parts.context;
    const object = node ?? set;
    if (object) events.normal(object, reason, message);
    log.info(message, { node: name });
  }

  #advise(situation: Situation): void {
    const { node } = this.#subject;
    if (!node || situation.node.kind !== "present") return;
    for (const problem of poolWarnings(node, situation)) this.#parts.advice.raise(node, problem);
  }

  #warn(ports: readonly PortStatus[]): void {
    const { warnings } = this.#parts;
    const object = this.#subject.node ?? this.#subject.set;
    if (!object) return;
    const failed = ports.filter(({ phase }) => phase === "Failed");
    if (failed.length === 0) warnings.clear(object);
    // One event for each cause, however many slots share it.
    for (const { slot, reason = "Failed", message = "" } of new Map(failed.map((one) => [one.reason, one])).values()) {
      warnings.raise(object, { reason, message: slot, detail: message });
    }
  }
}

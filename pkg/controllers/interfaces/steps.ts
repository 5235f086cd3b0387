import type { InterfacePort, Interfaces, InterfaceRequest } from "../../cloudprovider/interfaces.ts";
import { wait } from "../../runtime/outcome.ts";
import type { Step } from "../../runtime/plan.ts";
import type { Setbacks } from "./setbacks.ts";
import type { Down, Up, Work } from "./situation.ts";

export interface StepParts {
  readonly interfaces: Interfaces;
  readonly providerID: string;
  readonly setbacks: Setbacks;
  /** Each is called once all steps of the work have succeeded. */
  readonly onUp: (work: Up, port: InterfacePort) => void;
  readonly onDown: (work: Down) => void;
}

interface Action {
  readonly verb: "create" | "update" | "attach" | "detach" | Down["disposal"];
  run(signal: AbortSignal): Promise<unknown>;
}

/**
 * One chain of steps for each piece of work. The chains run side by side, but for the server's lock. That goes first
 * to the releases, newest first, as they may free what an attach needs.
 */
export function stepsFor(work: readonly Work[], parts: StepParts): Step[] {
  const downs = work.filter((one) => one.kind === "down").reverse();
  const ups = work.filter((one) => one.kind === "up");
  return [...downs.flatMap((one) => downSteps(one, parts)), ...ups.flatMap((one) => upSteps(one, parts))];
}

function upSteps(work: Up, parts: StepParts): Step[] {
  const { interfaces, providerID } = parts;
  const { update } = work;
  let { port } = work;
  const existing = (): InterfacePort => {
    if (!port) throw new Error(`the slot ${work.slot} has no port yet`);
    return port;
  };
  const actions: Action[] = [];
  const add = (verb: Action["verb"], call: (signal: AbortSignal) => Promise<InterfacePort>) =>
    actions.push({ verb, run: async (signal) => (port = await call(signal)) });

  if (!port) add("create", (signal) => interfaces.create(requestFor(work, providerID), signal));
  if (update) add("update", (signal) => interfaces.update(existing().id, update, signal));
  if (work.attach) add("attach", (signal) => interfaces.attach(existing().id, signal));
  return chain(work, actions, parts, { portID: () => port?.id, onDone: () => parts.onUp(work, existing()) });
}

function downSteps(work: Down, parts: StepParts): Step[] {
  const { portID, detach, disposal } = work;
  const verbs = detach ? (["detach", disposal] as const) : [disposal];
  const actions = verbs.map((verb): Action => ({ verb, run: (signal) => parts.interfaces[verb](portID, signal) }));
  return chain(work, actions, parts, { portID: () => portID, onDone: () => parts.onDown(work) });
}

function chain(
  work: Work,
  actions: readonly Action[],
  { providerID, setbacks }: StepParts,
  { portID, onDone }: { readonly portID: () => string | undefined; readonly onDone: () => void },
): Step[] {
  const subject = work.kind === "up" ? work.slot : `${work.slot} (${work.portID})`;
  const names = actions.map(({ verb }) => `${verb} ${subject}`);
  return actions.map((action, index) => ({
    name: `${action.verb} ${subject}`,
    needs: names.slice(0, index),
    get locks() {
      const [id, plugs] = [portID(), action.verb === "attach" || action.verb === "detach"];
      return [...(id ? [`port/${id}`] : []), ...(plugs ? [`server/${providerID}`] : [])];
    },
    async run(signal) {
      try {
        await action.run(signal);
      } catch (error) {
        return wait(setbacks.note(work, portID(), error), `cannot ${action.verb} ${subject} yet`);
      }
      return index === actions.length - 1 ? onDone() : undefined;
    },
  }));
}

/** Port security is named only if the entry names it: on a shared network only the owner may. */
function requestFor({ slot, wanted: { entry, resolved } }: Up, providerID: string): InterfaceRequest {
  const { networkID, subnetID } = resolved;
  const { vnicType, portSecurity } = entry;
  const securityGroupIDs = (portSecurity ?? resolved.portSecurity) ? resolved.securityGroupIDs : undefined;
  // One more for the Node itself. A create needs no right that a shared network withholds, as an update does.
  const addressCount = entry.podIPs?.mode === "Static" ? entry.podIPs.maxIPs + 1 : undefined;
  return { providerID, slot, networkID, subnetID, addressCount, vnicType, portSecurity, securityGroupIDs };
}

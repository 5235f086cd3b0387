import { RefusedError } from "../../../cloudprovider/errors.ts";
import type { ProviderContext } from "../../../cloudprovider/provider.ts";
import type { Route, RouteChange, RouteFailure, Routes, RouteTable } from "../../../cloudprovider/routes.ts";
import type { Neutron } from "../../../openstack/neutron.ts";
import { groupBy } from "../../../runtime/group-by.ts";
import { Snapshot } from "../../../runtime/snapshot.ts";
import { translating } from "../errors.ts";
import { RoutePairs } from "./pairs.ts";
import { Refusals } from "./refusals.ts";
import { RouterEditor, readRouter } from "./router.ts";

const EXTENSIONS_MAX_AGE_MS = 60 * 60_000;

const except = (failures: readonly RouteFailure[], routes: readonly Route[]): Route[] => {
  const failed = new Set(failures.map(({ route }) => route));
  return routes.filter((route) => !failed.has(route));
};

/** Extra routes on one Neutron router, each with an allowed address pair on the port that it leads to. */
export class NeutronRoutes implements Routes {
  readonly #neutron: Neutron;
  readonly #routerID: string;
  readonly #extensions: Snapshot<ReadonlySet<string>>;
  readonly #pairs: RoutePairs;
  readonly #refusals: Refusals;

  constructor(neutron: Neutron, routerID: string, context: Pick<ProviderContext, "clock" | "plans">) {
    this.#neutron = neutron;
    this.#routerID = routerID;
    this.#extensions = new Snapshot(context.clock, (signal) => neutron.extensions(signal));
    this.#pairs = new RoutePairs(neutron, routerID, context);
    this.#refusals = new Refusals(context.clock);
  }

  async read(signal: AbortSignal): Promise<RouteTable> {
    const extensions = await translating(this.#extensions.get(EXTENSIONS_MAX_AGE_MS, signal));
    const atomic = extensions.has("extraroute-atomic");
    if (!atomic && !extensions.has("extraroute")) {
      const message = "Neutron lacks the extension extraroute, so it can hold no routes; remove [Route] router-id";
      throw new RefusedError("RoutesUnsupported", message);
    }
    const read = await translating(readRouter(this.#neutron, this.#routerID, signal));
    const router = new RouterEditor(this.#neutron, read, { atomic, refusals: this.#refusals });
    const pairs = extensions.has("allowed-address-pairs") ? this.#pairs : undefined;
    return {
      routes: router.routes,
      apply: (change, applying) =>
        translating(pairs ? applyWithPairs(router, pairs, change, applying) : applyBare(router, change, applying)),
      preview: pairs && ((change, reading) => translating(previewPairs(pairs, change, reading))),
    };
  }
}

async function applyBare(router: RouterEditor, { remove, add }: RouteChange, signal: AbortSignal) {
  return [...(await router.remove(remove, signal)), ...(await router.add(add, signal))];
}

/** Finds the ports, and the old routes whose pairs are to go because no successor leads to the same port. */
async function survey(pairs: RoutePairs, { remove, add, keep }: RouteChange, signal: AbortSignal) {
  const past = [...remove, ...pairs.owed];
  const vacated = new Set(past.map(({ destination }) => destination));
  const replacing = add.filter(({ destination }) => vacated.has(destination));
  const byDestination = groupBy([...keep, ...replacing], ({ destination }) => destination);
  const successors = (old: Route): readonly Route[] => byDestination.get(old.destination) ?? [];
  const hops = await pairs.find([...past, ...keep, ...replacing], signal);
  const leavesPort = (old: Route): boolean =>
    !successors(old).some(({ nextHop }) => hops.get(nextHop) === hops.get(old.nextHop));
  return { hops, successors, leaving: past.filter(leavesPort) };
}

async function previewPairs(pairs: RoutePairs, change: RouteChange, signal: AbortSignal) {
  const [{ hops, leaving }, newHops] = await Promise.all([
    survey(pairs, change, signal),
    pairs.find(change.add, signal),
  ]);
  return pairs.preview(leaving, [...change.keep, ...change.add], new Map([...hops, ...newHops]));
}

/** Only its route tells that a pair is the cluster's, so a pair is made after its route and removed before it. */
async function applyWithPairs(router: RouterEditor, pairs: RoutePairs, change: RouteChange, signal: AbortSignal) {
  const { remove, add, keep } = change;
  const { hops, successors, leaving } = await survey(pairs, change, signal);
  const unwithdrawn = await pairs.withdraw(leaving, hops, signal);
  // A route that takes traffic from the right one does more harm than a pair that stays for a while.
  const removing = new Set(remove);
  const isHeld = ({ route }: RouteFailure): boolean => removing.has(route) && successors(route).length === 0;
  const held = unwithdrawn.filter(isHeld);
  pairs.owed = unwithdrawn.filter((failure) => !isHeld(failure)).map(({ route }) => route);

  const failed = await applyBare(router, { ...change, remove: except(held, remove) }, signal);
  const routed = [...keep, ...except(failed, add)];
  const isNew = routed.length > keep.length || remove.length > 0;
  const unpaired = await pairs.allow(routed, isNew ? await pairs.find(routed, signal) : hops, signal);
  return [...held, ...failed, ...unpaired];
}

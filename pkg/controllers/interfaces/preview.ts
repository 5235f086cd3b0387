import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import { interfacesFinalizer } from "../../apis/resources.ts";
import type { Change, Forecast } from "../../cloudprovider/forecast.ts";
import type { Interfaces } from "../../cloudprovider/interfaces.ts";
import type { Node } from "../../kube/objects.ts";
import type { ControllerContext } from "../controller.ts";
import { forecastFor } from "../forecasts.ts";
import { describePlan } from "./changes.ts";
import { CloudView } from "./cloud-view.ts";
import { hasFinalizer } from "./finalizer.ts";
import { situationOf } from "./pass.ts";
import { judge, type Verdict, wantedBy } from "./policy/verdict.ts";
import { retainedSlotsOf } from "./policy/wanted.ts";
import { poolWarnings } from "./pool.ts";
import { absenceOf, NODE_PATIENCE_MS, presence, whyLeftAlone } from "./reconciler.ts";
import { type Caches, Roster } from "./roster.ts";
import type { NodeState } from "./situation.ts";
import { ORPHAN_AGE_MS, planSweep, STRANDED } from "./sweep.ts";

interface Parts extends Pick<ControllerContext, "kube" | "clock" | "cluster"> {
  readonly interfaces: Interfaces;
  readonly caches: Caches;
  /** As they would be by then. */
  readonly nodes: ReadonlyMap<string, Node>;
}

export async function previewInterfaces(parts: Parts, signal: AbortSignal): Promise<Forecast[]> {
  const { kube, clock, cluster, interfaces, caches, nodes } = parts;
  const policies = [...caches.policies.values()];
  const view = new CloudView(interfaces);
  const judging = policies
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(async (policy) => [policy, await judge(policy, interfaces, signal)] as const);
  const [listing, judged] = await Promise.all([view.list(signal), Promise.all(judging)]);
  const verdicts = new Map(judged);
  const wantedOn = (node: Node) => wantedBy(policies, node, (policy) => verdicts.get(policy));
  const roster = new Roster(kube, caches, interfaces, { wantedOn });

  async function forName(name: string): Promise<Forecast[]> {
    const [node, set] = [nodes.get(name), caches.sets.get(name)];
    const about = node ?? caches.nodes.get(name) ?? set;
    const providerID = roster.serverOf(set ?? node);
    if (set && (!providerID || set.spec.clusterID !== cluster.id)) {
      return [forecastFor(about, { problems: [whyLeftAlone(set, cluster.id)] })];
    }
    if (!providerID) return [];
    const state: NodeState = node
      ? (absenceOf(node, providerID, roster) ?? presence(node, wantedOn(node)))
      : { kind: "gone" };
    const recalled = view.recall(providerID);
    // Only a set's ports go with their server, and not on the word of a listing.
    const server = !recalled || (recalled.gone && set) ? await view.look(providerID, signal) : recalled;
    const situation = situationOf({ name, providerID, state, set }, server, roster, clock.now());
    const delay = node || server.gone ? "" : `, unless the Node returns within ${NODE_PATIENCE_MS / 60_000} minutes`;
    const { changes, problems } = describePlan(situation, { name, hasSet: set !== undefined, delay });
    const advice = node && state.kind === "present" ? poolWarnings(node, situation) : [];
    return [forecastFor(about, { changes, problems: [...problems, ...advice] })];
  }

  const owners = [...nodes.values(), ...caches.sets.values()];
  const names = new Set(owners.map(({ metadata }) => metadata.name));
  const served = new Set(owners.map((owner) => roster.serverOf(owner)));
  const claims = { isServed: (providerID: string) => served.has(providerID), retained: retainedSlotsOf(policies) };
  // Youth only puts a port's deletion off.
  const { orphans, stranded } = planSweep(listing, claims, clock.now() + ORPHAN_AGE_MS);
  const detail = `an interface of a server that has neither a Node nor a set, once it is ${ORPHAN_AGE_MS / 60_000} minutes old`;
  return [
    ...policies.map((policy) => forPolicy(policy, verdicts.get(policy))),
    ...(await Promise.all(Array.from(names, forName))).flat(),
    forecastFor(undefined, {
      changes: orphans.map(({ id }) => ({ action: "delete", kind: "port", name: id, detail })),
      problems: stranded.map(({ id }) => ({ reason: "PortStranded", message: STRANDED, detail: id })),
    }),
  ];
}

function forPolicy(policy: InterfacePolicy, verdict: Verdict | undefined): Forecast {
  const leaving = policy.metadata.deletionTimestamp !== undefined;
  const detail = leaving ? "remove it once the policy's ports are released" : "add it";
  const finalizer: Change = { action: "change", kind: "finalizer", name: interfacesFinalizer, detail };
  return forecastFor(policy, {
    changes: leaving === hasFinalizer(policy) ? [finalizer] : [],
    problems: verdict?.kind === "invalid" ? verdict.flaws : [],
  });
}

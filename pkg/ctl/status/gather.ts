import { interfacePolicies, nodeInterfaceSets, nodeNetworkConfigs } from "../../apis/resources.ts";
import type { ControllerDefinition } from "../../controllers/controller.ts";
import { lifecycleController } from "../../controllers/lifecycle/controller.ts";
import { isDown } from "../../controllers/lifecycle/plan.ts";
import { nodeController } from "../../controllers/node/controller.ts";
import { isInitialized } from "../../controllers/node/state.ts";
import { hasFinalizer } from "../../controllers/service/claim.ts";
import { isRecorded } from "../../controllers/service/record.ts";
import { serviceView } from "../../controllers/service/view.ts";
import { endpointSlices } from "../../kube/backends.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { KubeObject, Node, Ref, Service } from "../../kube/objects.ts";
import { events, keyOf, leases, nodes, type Resource, services } from "../../kube/resources.ts";
import { probeGateways } from "../../loadbalancer/agents/probe.ts";
import type { Hosted } from "../../manager/manager.ts";
import { balancerIDOf, listOctavia } from "../../providers/openstack/octavia/health.ts";
import { type Clock, pause } from "../../runtime/clock.ts";
import { withDeadline } from "../../runtime/signals.ts";
import { explainFailure } from "../failure.ts";
import { listIfInstalled } from "../installed.ts";
import type { Session } from "../session.ts";
import type { Finding } from "./answer.ts";
import type { Facts, LeaseSighting } from "./facts.ts";
import { isOverdue } from "./leaders.ts";
import { about, unknown } from "./notes.ts";

const CLOUD_DEADLINE_MS = 20_000;
/** A leader renews every 2 s. */
const SECOND_LOOK_MS = 3000;

/** Reads everything side by side. Only the Services are a must: any other part that fails is noted and left out. */
export async function gather(session: Session, likelyLeases: readonly Ref[]): Promise<Facts> {
  const { signal, namespace, isConfigured, terminal } = session.given;
  const { clock } = session.env;
  const settings = isConfigured ? await session.settings() : undefined;
  for (const warning of settings?.warnings ?? []) terminal.remark(`warning: ${warning}`);
  terminal.progress("Asking the cluster");
  const [kube, cluster] = [await session.kube(), await session.cluster()];

  const unanswered: Finding[] = [];
  const optional = <T>(kind: string, read: Promise<T>): Promise<T | undefined> =>
    read.catch((error: unknown) => {
      signal.throwIfAborted();
      unanswered.push(...about(kind, "", [unknown("Unanswered", explainFailure(error))]));
      return undefined;
    });
  const list = <T extends KubeObject>(resource: Resource<T>, fieldSelector?: string) =>
    optional(
      resource.kind,
      kube.list(resource, signal, fieldSelector ? { fieldSelector } : {}).then(({ items }) => items),
    );
  const listCustom = <T extends KubeObject>(resource: Resource<T>) =>
    optional(
      resource.kind,
      listIfInstalled(kube, resource, signal).then((items) => items ?? []),
    );

  async function readServices() {
    const all = (await kube.list(services, signal)).items.filter(isBalanced);
    const shown = all.filter(({ metadata }) => namespace === undefined || metadata.namespace === namespace);
    if (!settings || !shown.some((one) => balancerIDOf(serviceView(one)))) return { services: all };
    terminal.progress("Asking Octavia");
    return { services: all, octavia: await optional("Octavia", readOctavia(session)) };
  }

  async function readNodes() {
    if (namespace !== undefined) return {};
    const [all, policies, sets, pools] = await Promise.all([
      list(nodes),
      listCustom(interfacePolicies),
      listCustom(nodeInterfaceSets),
      listCustom(nodeNetworkConfigs),
    ]);
    const warningsOf = async ({ component }: ControllerDefinition, concerns: (node: Node) => boolean) =>
      all?.some(concerns) ? list(events, `type=Warning,source=${component}`) : undefined;
    const [nodeWarnings, lifecycleWarnings] = await Promise.all([
      warningsOf(nodeController, (node) => !isInitialized(node)),
      warningsOf(lifecycleController, isDown),
    ]);
    return { nodes: all, nodeWarnings, lifecycleWarnings, policies, sets, pools };
  }

  const gateway = settings?.options.config.gateway;
  const refs = settings ? leasesOf(settings.options) : likelyLeases;
  const guessed = !settings && refs.length > 1;
  const sight = async (ref: Ref) => ({ ...(await sightLease(kube, ref, clock, signal)), guessed });
  const [ofServices, ofNodes, slices, sightings, gateways] = await Promise.all([
    readServices(),
    readNodes(),
    list(endpointSlices),
    optional("Lease", Promise.all(refs.map(sight))),
    gateway && probeGateways(gateway, clock, signal),
  ]);
  const parts = { ...ofServices, ...ofNodes, slices, leases: sightings, gateways };
  return { now: clock.now(), cluster, namespace, unanswered, ...parts };
}

const isBalanced = (service: Service): boolean =>
  service.spec.type === "LoadBalancer" || isRecorded(service) || hasFinalizer(service);

function readOctavia(session: Session) {
  const deadline = { clock: session.env.clock, ms: CLOUD_DEADLINE_MS, what: "listing the load balancers" };
  return withDeadline(deadline, session.given.signal, async (signal) => {
    const cloud = await session.openstack();
    return cloud && listOctavia(cloud, signal);
  });
}

function leasesOf({ election, migration }: Hosted): Ref[] {
  if (!election) return [];
  return [election.lease, ...(migration ? [{ ...election.lease, name: migration.leaseName }] : [])];
}

async function sightLease(
  kube: KubeClient,
  ref: Ref,
  clock: Clock,
  signal: AbortSignal,
): Promise<Omit<LeaseSighting, "guessed">> {
  const key = keyOf({ metadata: ref });
  const first = await kube.get(leases, ref, signal);
  if (!first?.spec.holderIdentity || !isOverdue(first, clock.now())) return { key, lease: first, live: true };
  await pause(clock, SECOND_LOOK_MS, signal);
  const lease = await kube.get(leases, ref, signal);
  return { key, lease, live: lease?.spec.renewTime !== first.spec.renewTime };
}

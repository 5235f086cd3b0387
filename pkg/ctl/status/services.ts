import type { LoadBalancedService } from "../../cloudprovider/loadbalancer.ts";
import { shownBy } from "../../cloudprovider/service-forecast.ts";
import { sliceMembers } from "../../controllers/endpoints/members.ts";
import { claimOf, hasFinalizer } from "../../controllers/service/claim.ts";
import { isRecorded, recordOf } from "../../controllers/service/record.ts";
import { serviceView } from "../../controllers/service/view.ts";
import { readyCondition } from "../../controllers/service/writer.ts";
import { type EndpointSlice, SERVICE_NAME } from "../../kube/backends.ts";
import type { Service } from "../../kube/objects.ts";
import { keyOf } from "../../kube/resources.ts";
import { placementsOf } from "../../loadbalancer/record.ts";
import { balancerIDOf } from "../../providers/openstack/octavia/health.ts";
import { groupBy } from "../../runtime/group-by.ts";
import type { Note, ServiceStatus, SharedAddress } from "./answer.ts";
import { gatewayCheckup, octaviaCheckup } from "./backends.ts";
import type { Facts } from "./facts.ts";
import { about, deletionNotes, fromCondition, joined, problem, type Section, waiting } from "./notes.ts";

interface Standing {
  readonly state: ServiceStatus["state"];
  readonly notes: readonly Note[];
  readonly move?: { readonly from: string; readonly backend: string } | undefined;
}

const addressesOf = ({ status }: Service): string[] => shownBy({ ingress: status.loadBalancer?.ingress ?? [] });

const isShown = ({ metadata }: Service, { namespace }: Facts): boolean =>
  namespace === undefined || metadata.namespace === namespace;

export function sharedAddresses(facts: Facts): SharedAddress[] {
  const uses = facts.services.flatMap((service) => addressesOf(service).map((address) => ({ address, service })));
  return [...groupBy(uses, ({ address }) => address)]
    .filter(([, users]) => users.length > 1 && users.some(({ service }) => isShown(service, facts)))
    .map(([address, users]) => ({ address, services: users.map(({ service }) => keyOf(service)) }));
}

export function judgeServices(facts: Facts): Section<ServiceStatus> {
  const owner = ({ metadata }: EndpointSlice) => `${metadata.namespace}/${metadata.labels?.[SERVICE_NAME]}`;
  const slices = facts.slices && groupBy(facts.slices, owner);
  const atGateways = gatewayCheckup(facts);

  function judge(service: Service): Section<ServiceStatus> {
    const view = serviceView(service);
    const { key, namespace, name } = view;
    const { state, notes: own, move } = standingOf(service, view, facts.now);
    const [backend, addresses] = [move?.from ?? view.backend, addressesOf(service)];
    const readyEndpoints = slices && readyIn(slices.get(key) ?? []);
    const isLive = addresses.length > 0 && !view.leaving;
    const balancerID = backend === "gateway" ? undefined : balancerIDOf(view);
    const checkup = () => (backend === "gateway" ? atGateways(key) : octaviaCheckup(view, facts));
    // Half-way through a move, either back end may rightly lack it.
    const checked = isLive && view.movingFrom === undefined ? checkup() : undefined;
    const starved = isLive && readyEndpoints === 0 ? [problem("NoEndpoints", "no Pod behind it is ready")] : [];
    const notes = [...own, ...starved, ...(checked?.notes ?? [])];
    const row: ServiceStatus = {
      namespace,
      name,
      state: state === "Served" && notes.some(({ level }) => level === "problem") ? "Degraded" : state,
      backend,
      movingTo: move?.backend,
      addresses,
      ports: view.ports.map(({ port, protocol }) => `${port}/${protocol}`),
      readyEndpoints,
      health: checked?.health,
      cloudIDs: balancerID ? [balancerID] : placementsOf(view, facts.cluster.id, false).map(({ id }) => id),
    };
    return { rows: [row], findings: about("Service", key, notes) };
  }
  return joined(facts.services.filter((service) => isShown(service, facts)).map(judge));
}

/** A Pod of a dual-stack Service is in two slices. */
function readyIn(slices: readonly EndpointSlice[]): number {
  const ready = slices.flatMap(sliceMembers).filter(({ draining }) => !draining);
  return new Set(ready.map(({ pod, address }) => pod?.name ?? address)).size;
}

function standingOf(service: Service, { leaving, ingress }: LoadBalancedService, now: number): Standing {
  const condition = readyCondition(service);
  const level = condition?.reason === "Waiting" ? "waiting" : "problem";
  const notes = condition && condition.reason !== "Served" ? [fromCondition(level, condition)] : [];
  const { deletionTimestamp, creationTimestamp } = service.metadata;
  if (deletionTimestamp !== undefined) return { state: "Releasing", notes: [...deletionNotes(service, now), ...notes] };
  if (leaving) {
    const isHeld = isRecorded(service) || (hasFinalizer(service) && service.spec.type !== "LoadBalancer");
    if (!isHeld) return { state: "Foreign", notes: [] };
    return {
      state: "Releasing",
      notes: [waiting("Releasing", "it wants no load balancer, and still has one"), ...notes],
    };
  }
  const move = moveOf(service);
  if (move) {
    const moving = waiting("Moving", `it is to move from ${move.from} to ${move.backend}`);
    return { state: "Moving", move, notes: [moving, ...notes] };
  }
  if (condition && condition.status !== "True") return { state: level === "waiting" ? "Waiting" : "Failed", notes };
  if (ingress.length > 0) return { state: isRecorded(service) ? "Served" : "Unclaimed", notes };
  const message = isRecorded(service) ? "berth-ccm is making its load balancer" : "no controller has taken it up";
  return { state: "Waiting", notes: [waiting("NoAddress", message, creationTimestamp)] };
}

/** Also one that is asked for and has not begun. Whether berth-ccm would refuse it is for its condition to say. */
function moveOf(service: Service): Standing["move"] {
  const record = recordOf(service);
  if (!record) return undefined;
  const backends = ["gateway", "octavia", record.backend, record.from ?? record.backend];
  const claim = claimOf(service, {
    clusterID: record.cluster,
    defaultBackend: record.backend,
    backends,
    finalizes: true,
  });
  return claim.kind === "move" ? claim : undefined;
}

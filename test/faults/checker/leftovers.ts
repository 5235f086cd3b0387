import { addressesOn, byID, entriesOf, everything, label, listenerPort, listenersOf, pathOf } from "./cloud.ts";
import {
  isBerthFinalizer,
  isDeleting,
  nameOf,
  nodesIn,
  portsOf,
  publishedBy,
  type Service,
  servicesIn,
  setsIn,
  wantsAddress,
} from "./objects.ts";
import type { Provenance } from "./provenance.ts";
import type { Cloud, ClusterState, Collection, Resource, State, Violation } from "./state.ts";

/** What is billed or counts against a quota by itself, and that a Service has one of on the way to its address. */
const WHOLES: readonly Collection[] = ["loadbalancers", "floatingips", "ports", "security_groups"];

/** The IDs of what a Service has a use for. */
function usedBy(cloud: Cloud, service: Service): (string | undefined)[] {
  const asked = service.spec?.loadBalancerIP ? pathOf(cloud, service.spec.loadBalancerIP).floatingIP : undefined;
  const groups = cloud.security_groups.filter(({ name }) => name?.includes(service.metadata.uid));
  const onPaths = publishedBy(service).flatMap((address) => {
    const { floatingIP, port, balancer } = pathOf(cloud, address);
    const listeners = listenersOf(cloud, balancer).filter((each) => portsOf(service).includes(listenerPort(each)));
    return [floatingIP, port, balancer, ...listeners];
  });
  return [asked, ...groups, ...onPaths].map((resource) => resource?.id);
}

function unusedResources({ cloud, clusters }: State, name: string, provenance: Provenance): string[] {
  const services = servicesIn(clusters[name]).filter(wantsAddress);
  const interfaces = setsIn(clusters[name])
    .filter((set) => nodesIn(clusters[name]).some(({ metadata }) => metadata.name === set.metadata.name))
    .flatMap(({ spec }) => (spec?.interfaces ?? []).map(({ portID }) => portID));
  // Another cluster may have been lent what this one made.
  const users = Object.values(clusters).flatMap(servicesIn).filter(wantsAddress);
  const used = new Set([...users.flatMap((service) => usedBy(cloud, service)), ...interfaces]);
  const isOwn = (id: string) => provenance.standing(name, id) === "own";

  const isUnused = (collection: Collection, resource: Resource): boolean => {
    const { id, port_id } = resource;
    if (!isOwn(id) || used.has(id) || provenance.isSpared(resource)) return false;
    // A floating IP that a user has moved to a port of theirs stays there.
    if (port_id) return isOwn(port_id);
    const balancer = byID(cloud.loadbalancers, resource.loadbalancers?.[0]?.id ?? provenance.ancestorsOf(id)[0]);
    if (collection === "ports") return !balancer;
    // The parts of an unused load balancer go without saying.
    if (balancer && isOwn(balancer.id) && !used.has(balancer.id)) return false;
    return collection !== "pools" || !cloud.listeners.some(({ default_pool_id }) => default_pool_id === id);
  };

  const waiting = services.filter((service) => publishedBy(service).length === 0).length;
  return [...WHOLES, "listeners", "pools" as const].flatMap((collection: Collection) =>
    cloud[collection]
      .filter((resource) => isUnused(collection, resource))
      .slice(WHOLES.includes(collection) ? waiting : 0)
      .map((resource) => label(collection, resource)),
  );
}

/** Routes and address pairs for a pod CIDR or an address that the cluster had, and has no more. */
function unusedEntries({ cloud, clusters }: State, name: string, provenance: Provenance): string[] {
  const present = new Set([
    ...nodesIn(clusters[name]).flatMap(({ spec }) => spec?.podCIDRs ?? []),
    ...cloud.ports.flatMap(addressesOn),
  ]);
  return [...cloud.routers, ...cloud.ports]
    .flatMap(entriesOf)
    .filter(({ subject }) => provenance.holderOf(subject) === name && !present.has(subject))
    .map(({ text }) => text);
}

export function leaked(state: State, provenance: Provenance): Violation[] {
  return Object.keys(state.clusters)
    .flatMap((name) => [...unusedResources(state, name, provenance), ...unusedEntries(state, name, provenance)])
    .map((what) => ({ rule: "leaked", message: `${what} is left, and nothing uses it` }));
}

const repeated = (names: readonly string[]): string[] => [
  ...new Set(names.filter((name, index) => names.indexOf(name) !== index)),
];

/** Delivery is at least once, so an event may come again, but only as it was. */
function eventsOf({ deliveries }: ClusterState): string[] {
  return Object.entries(deliveries).flatMap(([sink, events]) =>
    [...new Map(events.map((event) => [JSON.stringify(event), event.id])).values()].map(
      (id) => `event with the ID ${id} at ${sink}`,
    ),
  );
}

export function doubled({ cloud, clusters }: State, provenance: Provenance): Violation[] {
  const namesIn = (name: string, cluster: ClusterState): string[] => [
    ...everything(cloud)
      .filter(([collection, { id }]) => WHOLES.includes(collection) && provenance.standing(name, id) === "own")
      // The gateways' ports and all floating IPs have no name of their own. A second one is unused, and so leaked.
      .filter(([collection, each]) => (collection === "ports" ? each.name?.startsWith("berth:") : each.name))
      .map(([collection, each]) => `of the ${collection} named ${each.name}`),
    ...cloud.routers.flatMap(({ id, routes = [] }) =>
      routes
        .filter(({ destination }) => provenance.holderOf(destination) === name)
        .map(({ destination }) => `route to ${destination} on ${id}`),
    ),
    ...eventsOf(cluster),
  ];
  return Object.entries(clusters)
    .flatMap(([name, cluster]) => repeated(namesIn(name, cluster)))
    .map((what) => ({ rule: "doubled", message: `there is more than one ${what}` }));
}

export function stuckFinalizers({ clusters }: State): Violation[] {
  return Object.values(clusters)
    .flatMap(({ objects }) => objects)
    .filter((object: Service) => isDeleting(object) || (object.kind === "Service" && !wantsAddress(object)))
    .flatMap((object) =>
      (object.metadata.finalizers ?? [])
        .filter(isBerthFinalizer)
        .map((finalizer) => ({ rule: "stuck-finalizer", message: `${nameOf(object)} still has ${finalizer}` })),
    );
}

import { addressesOn, byID, label, pairsOn, stands } from "./cloud.ts";
import { isDeleting, isUnmanaged, nameOf, type Node, nodesIn, sameIn, setsIn } from "./objects.ts";
import type { Provenance } from "./provenance.ts";
import { type Cloud, clusterIn, type Violation } from "./state.ts";
import type { BerthsWrite } from "./transition.ts";

const clustersOf = ({ before, after, writer }: BerthsWrite) =>
  [clusterIn(before, writer.berth), clusterIn(after, writer.berth)] as const;

function signOfLife(cloud: Cloud, node: Node): string | undefined {
  const { providerID } = node.spec ?? {};
  if (node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True")) return "it was Ready";
  if (isUnmanaged(node) || (providerID && !providerID.startsWith("openstack:"))) return "it is from elsewhere";
  const id = providerID ? providerID.split("/").at(-1) : cloud.servers.find((it) => it.name === node.metadata.name)?.id;
  return stands(cloud.servers, id) ? `its server ${id} exists` : undefined;
}

export function nodesRemoved(write: BerthsWrite): Violation[] {
  const [old, now] = clustersOf(write);
  return nodesIn(old).flatMap((node) => {
    const is = sameIn(now.objects, node);
    const sign = !isDeleting(node) && (!is || isDeleting(is)) && signOfLife(write.after.cloud, node);
    return sign ? [{ rule: "live-node-removed", message: `berth deleted ${nameOf(node)}, though ${sign}` }] : [];
  });
}

/** The routes that lead to a Node's pods, and the address pairs that let their traffic through. */
function routingOf(cloud: Cloud, { spec, status }: Node): string[] {
  const addresses = (status?.addresses ?? []).map(({ address }) => address);
  return cloud.routers
    .flatMap(({ routes = [] }) => routes)
    .filter(({ destination, nexthop }) => spec?.podCIDRs?.includes(destination) && addresses.includes(nexthop))
    .flatMap(({ destination, nexthop }) => {
      const port = cloud.ports.find((each) => addressesOn(each).includes(nexthop));
      // With its server goes a port, its pairs, and the use of a route to it.
      if (!port || (port.device_id && !stands(cloud.servers, port.device_id))) return [];
      const pair = pairsOn(port).includes(destination) ? [`the address pair ${destination}`] : [];
      return [`the route to ${destination} via ${nexthop}`, ...pair];
    });
}

export function routesRemoved(write: BerthsWrite): Violation[] {
  const { before, after, changes } = write;
  if (changes.length === 0) return [];
  const [old, now] = clustersOf(write);
  const earlier = { ...before.cloud, servers: after.cloud.servers };
  return nodesIn(now)
    .filter((node) => !isDeleting(node) && sameIn(old.objects, node))
    .flatMap((node) => {
      const left = routingOf(after.cloud, node);
      return routingOf(earlier, node)
        .filter((each) => !left.includes(each))
        .map((lost) => ({ rule: "live-route-removed", message: `berth removed ${lost} of ${nameOf(node)}` }));
    });
}

export function leasesRemoved(write: BerthsWrite): Violation[] {
  const [old, now] = clustersOf(write);
  return write.changes.flatMap(({ collection, was, is }) => {
    if (collection !== "ports" || !was || !stands(write.after.cloud.servers, was.device_id)) return [];
    const left = is && is.device_id === was.device_id ? addressesOn(is) : [];
    return addressesOn(was)
      .filter((address) => !left.includes(address) && old.leases.includes(address) && now.leases.includes(address))
      .map((address) => ({
        rule: "leased-ip-removed",
        message: `berth took ${address} from its Node while a pod had it`,
      }));
  });
}

/** An interface is live until its Node's agent has been asked to release it. */
export function interfacesRemoved(write: BerthsWrite): Violation[] {
  const [, now] = clustersOf(write);
  const { before, after } = write;
  const nodes = nodesIn(now).flatMap((node) => (isDeleting(node) ? [] : node.metadata.name));
  return setsIn(now)
    .filter(({ metadata }) => nodes.includes(metadata.name))
    .flatMap(({ metadata, spec }) =>
      (spec?.interfaces ?? []).flatMap(({ portID, state }) => {
        const server = byID(before.cloud.ports, portID)?.device_id;
        const lost = stands(after.cloud.servers, server) && byID(after.cloud.ports, portID)?.device_id !== server;
        const message = `berth took the port ${portID} from Node/${metadata.name}, which was using it`;
        return lost && state === "Present" ? [{ rule: "live-address-removed", message }] : [];
      }),
    );
}

export function sparedRemoved({ changes }: BerthsWrite, provenance: Provenance): Violation[] {
  return changes.flatMap(({ collection, was, is }) =>
    was && !is && provenance.isSpared(was)
      ? [{ rule: "live-address-removed", message: `berth deleted ${label(collection, was)}, which was to be kept` }]
      : [],
  );
}

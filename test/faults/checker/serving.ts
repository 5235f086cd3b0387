import { byID, isDoomed, listenerPort, listenersOf, pairsOn, type Path, pathOf } from "./cloud.ts";
import { annotation, LBAAS_PORT, nameOf, portName, publishedBy } from "./objects.ts";
import type { Promised } from "./promises.ts";
import { type Cloud, clusterIn, type ClusterState, type Forward, type Violation } from "./state.ts";
import type { BerthsWrite } from "./transition.ts";

type Tables = ClusterState["tables"];

const holds = (table: readonly Forward[] | undefined, { target }: Path, port: string): boolean =>
  table?.some((forward) => forward.address === target && portName(forward) === port) ?? false;

function isForwarded(cloud: Cloud, tables: Tables, path: Path, port: string): boolean {
  return (
    listenersOf(cloud, path.balancer).some((listener) => !isDoomed(listener) && listenerPort(listener) === port) ||
    Object.values(tables).some((table) => holds(table, path, port))
  );
}

export function addressesChanged(promised: readonly Promised[]): Violation[] {
  return promised
    .filter(({ service, address }) => !publishedBy(service).includes(address))
    .map(({ service, address }) => ({
      rule: "address-changed",
      message: `berth changed the address of ${nameOf(service)} from ${address} to ${publishedBy(service).join(", ") || "none"}`,
    }));
}

/** The first link, from the client inwards, that the write has broken. */
function breakIn({ before, after, writer }: BerthsWrite, { address, ports }: Promised): string | undefined {
  const [was, is] = [pathOf(before.cloud, address), pathOf(after.cloud, address)];
  if (was.floatingIP && !is.floatingIP) return "its floating IP";
  if (was.port && !is.port) return was.balancer ? "its load balancer" : "its port";
  const { tables } = clusterIn(after, writer.berth);
  const cut = ports.find(
    (port) => isForwarded(before.cloud, tables, was, port) && !isForwarded(after.cloud, tables, is, port),
  );
  if (cut) return `what served ${cut}`;
  const { target } = is;
  const closed = before.cloud.ports.find((port) => {
    const now = byID(after.cloud.ports, port.id);
    return target && now && pairsOn(port).includes(target) && !pairsOn(now).includes(target);
  });
  return closed && `its address pair on the port ${closed.id}`;
}

export function addressesRemoved(write: BerthsWrite, promised: readonly Promised[]): Violation[] {
  if (write.changes.length === 0) return [];
  return promised.flatMap((each) => {
    const lost = breakIn(write, each);
    const message = `${nameOf(each.service)} is published at ${each.address}, and berth took away ${lost}`;
    return lost ? [{ rule: "live-address-removed", message }] : [];
  });
}

/**
 * A gateway may lag behind the others, but never loses a forward. `earlier` has the last table of each, even of one that
 * has restarted since. A gateway's very first table owes what ch-k8s-lbaas served.
 */
export function forwardsDropped(write: BerthsWrite, promised: readonly Promised[], earlier: Tables): Violation[] {
  const { after, writer } = write;
  return Object.entries(clusterIn(after, writer.berth).tables).flatMap(([gateway, table]) => {
    if (!table || table === earlier[gateway]) return [];
    return promised.flatMap(({ service, address, publisher, ports }) => {
      const path = pathOf(after.cloud, address);
      const inherited = publisher === "scenario" && path.port && path.port.id === annotation(service, LBAAS_PORT);
      return ports
        .filter((port) => (earlier[gateway] ? holds(earlier[gateway], path, port) : inherited))
        .filter((port) => !holds(table, path, port))
        .map((port) => ({
          rule: "table-lacks-service",
          message: `berth gave ${gateway} a table without ${port} of ${nameOf(service)}, which is published at ${address}`,
        }));
    });
  });
}

/** In the end, an address that berth published leads somewhere. A refused edit may leave some of its ports out. */
export function unserved(cloud: Cloud, { tables }: ClusterState, promised: readonly Promised[]): Violation[] {
  return promised
    .filter(({ publisher, ports }) => publisher !== "scenario" && ports.length > 0)
    .filter(({ address, ports }) => !ports.some((port) => isForwarded(cloud, tables, pathOf(cloud, address), port)))
    .map(({ service, address }) => ({
      rule: "table-lacks-service",
      message: `${nameOf(service)} is published at ${address}, which no gateway and no listener serves`,
    }));
}

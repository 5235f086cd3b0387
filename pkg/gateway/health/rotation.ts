import { familyOf } from "../../net/address.ts";
import type { Endpoint, Frontend } from "../../wire/table.ts";
import type { Question } from "./probe.ts";

/** Names what is probed, so that all who ask the same question share one probe. A node's target is its address. */
function targetOf({ healthPort }: Frontend, { address, port }: Endpoint): string {
  // Joined, because a template would keep each of its parts in memory.
  return (healthPort === undefined ? [address, port] : [address, healthPort, "http"]).join(" ");
}

/** Undefined for a node, which has no one port. */
export function questionOf(target: string): Question | undefined {
  const [address = "", port, http] = target.split(" ");
  return port === undefined ? undefined : { address, port: Number(port), http: http !== undefined };
}

/** What is probed for a Service's endpoints. Silence is no sign in UDP, and Node.js has no SCTP. */
export function targetsOf(frontends: readonly Frontend[]): Set<string> {
  const targets = new Set<string>();
  for (const frontend of frontends) {
    const { backends, protocol, healthPort } = frontend;
    if (backends.kind === "nodes" || (protocol !== "TCP" && healthPort === undefined)) continue;
    for (const endpoint of backends.endpoints) targets.add(targetOf(frontend, endpoint));
  }
  return targets;
}

/**
 * A Service's frontends with the endpoints that get connections, in the order of their slots. UDP and SCTP follow the
 * Service's TCP check of the same address and port, if it has one.
 */
export function frontendsInRotation(frontends: readonly Frontend[], down: ReadonlySet<string>): Frontend[] {
  return frontends.map((frontend) => {
    const { backends } = frontend;
    if (backends.kind === "nodes") return frontend;
    const sorted = backends.endpoints.toSorted(inOrder);
    const endpoints = down.size === 0 ? sorted : inRotation(sorted, (one) => down.has(targetOf(frontend, one)));
    const same = backends.endpoints.every((one, slot) => one === endpoints[slot]);
    return same ? frontend : { ...frontend, backends: { kind: "endpoints", endpoints } };
  });
}

/** The nodes that get connections, in the order of their slots. */
export function nodesInRotation(nodes: readonly string[], isDown: (node: string) => boolean): string[] {
  return ["IPv4", "IPv6"].flatMap((family) =>
    inRotation(nodes.filter((node) => familyOf(node) === family).sort(), isDown),
  );
}

const inOrder = (a: Endpoint, b: Endpoint): number =>
  a.address === b.address ? a.port - b.port : a.address < b.address ? -1 : 1;

/**
 * The last backends move into the slots of those that are down, so that a death moves few, and gateways that see the
 * same deaths agree on where a sticky client goes. If all are down the check is the likelier fault, and all stay.
 */
function inRotation<T>(sorted: T[], isDown: (backend: T) => boolean): T[] {
  const up = sorted.filter((backend) => !isDown(backend));
  if (up.length === 0) return sorted;
  return sorted.slice(0, up.length).map((backend) => (isDown(backend) ? (up.pop() ?? backend) : backend));
}

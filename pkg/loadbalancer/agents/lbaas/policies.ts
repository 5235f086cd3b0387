import { createHash } from "node:crypto";
import { groupBy } from "../../../runtime/group-by.ts";
import type { LbaasConfig, LbaasRule } from "../../../wire/lbaas.ts";

/** One port of one backend that only these IPv4 clients may reach. */
export interface Restriction {
  readonly address: string;
  readonly protocol: "TCP" | "UDP";
  readonly port: number;
  readonly clients: readonly string[];
}

type PortFilter = LbaasRule["port-filters"][number];

const LAST_PORT = 65_535;

/**
 * One policy for each restricted backend, shared by those that are alike. Its name comes from its content, so it is
 * unique and safe as a chain's name whatever the cluster's policies are called.
 */
export function policiesFor(restrictions: Iterable<Restriction>): Omit<LbaasConfig, "ingress"> {
  const byAddress = groupBy(restrictions, ({ address }) => address);
  const policies = new Map<string, readonly LbaasRule[]>();
  const assignments = [...byAddress.keys()].sort().map((address) => {
    const rules = rulesOf(byAddress.get(address) ?? []);
    const name = `np-${createHash("sha256").update(JSON.stringify(rules)).digest("hex").slice(0, 16)}`;
    policies.set(name, rules);
    return { address, "network-policies": [name] };
  });
  return {
    "network-policies": Array.from(policies, ([name, rules]) => ({ name, "allowed-ingresses": rules })),
    "policy-assignments": assignments,
  };
}

/**
 * An address with a policy drops whatever no rule allows. So the first rule opens every other port: those of other
 * Services, and those on which the backend gets replies when it is itself a client of the gateway.
 */
function rulesOf(restrictions: readonly Restriction[]): LbaasRule[] {
  const sorted = restrictions.toSorted((a, b) => a.protocol.localeCompare(b.protocol) || a.port - b.port);
  // A rule without blocks would admit everyone, so a port that admits nobody gets none.
  const admitting = sorted.filter(({ clients }) => clients.length > 0);
  const byClients = groupBy(admitting, ({ clients }) => clients.join());
  return [
    { "ipblock-filters": [], "port-filters": [...otherPorts("TCP", sorted), ...otherPorts("UDP", sorted)] },
    ...Array.from(byClients, ([clients, ports]) => ({
      "ipblock-filters": clients.split(",").map((allow) => ({ allow, block: [] })),
      "port-filters": ports.map(({ protocol, port }) => ({ protocol, port })),
    })),
  ];
}

function otherPorts(protocol: Restriction["protocol"], sorted: readonly Restriction[]): PortFilter[] {
  const bounds = [0, ...sorted.filter((one) => one.protocol === protocol).map(({ port }) => port)];
  return bounds.flatMap((bound, index): PortFilter[] => {
    const [port, last] = [bound + 1, (bounds[index + 1] ?? LAST_PORT + 1) - 1];
    // The agent refuses an end-port that is not above the port.
    if (port === last) return [{ protocol, port }];
    return port < last ? [{ protocol, port, "end-port": last }] : [];
  });
}

import { familyOf } from "../../net/address.ts";
import type { LbaasConfig, LbaasForward } from "../../wire/lbaas.ts";
import { frontendName } from "../../wire/table.ts";
import { Policies, type Target } from "./policies.ts";
import type { Sources } from "./sources.ts";

/** With no destination, connections are rejected. */
export interface Forward extends Target {
  readonly address: string;
  readonly destinations: readonly string[];
  readonly destinationPort: number;
}

/** Destinations under the same policies, and who is kept from each port that is forwarded to any of them. */
export interface Guard {
  readonly destinations: readonly string[];
  readonly denials: readonly (Target & { readonly sources: Sources })[];
}

/** What a request comes to: IPv4 only, without repeats, and in one order whatever the request's was. */
export interface Model {
  readonly addresses: readonly string[];
  readonly forwards: readonly Forward[];
  readonly guards: readonly Guard[];
  /** What is not served as it was asked for. */
  readonly warnings: readonly string[];
}

export const EMPTY: Model = { addresses: [], forwards: [], guards: [], warnings: [] };

const isIPv4 = (address: string): boolean => familyOf(address) === "IPv4";
const sorted = (texts: Iterable<string>): string[] => [...new Set(texts)].sort();
const inKeyOrder = <T>(entries: Iterable<readonly [string, T]>): T[] =>
  [...entries].sort(([a], [b]) => Number(a > b) - Number(a < b)).map(([, value]) => value);

/** Never refuses: an entry that cannot be served harms only itself. */
export function modelOf(config: LbaasConfig): Model {
  const warnings = new Set<string>();
  const addresses = config.ingress.map(({ address }) => address);
  for (const address of addresses) if (!isIPv4(address)) warnings.add(`${address} is not served: it is IPv6`);

  const wanted = config.ingress
    .filter(({ address }) => isIPv4(address))
    .flatMap(({ address, ports }) => ports.flatMap((port) => readForward(address, port, warnings)));
  const forwards = new Map<string, Forward>();
  for (const forward of inKeyOrder(wanted.map((one) => [JSON.stringify(one), one]))) {
    const name = frontendName(forward);
    if (forwards.has(name)) warnings.add(`${name} is listed more than once; one entry is served`);
    else forwards.set(name, forward);
  }
  const guards = guardsOf(forwards.values(), new Policies(config), warnings);
  return {
    addresses: sorted(addresses.filter(isIPv4)),
    forwards: [...forwards.values()],
    guards,
    warnings: sorted(warnings),
  };
}

function readForward(address: string, forward: LbaasForward, warnings: Set<string>): Forward[] {
  const { protocol, "inbound-port": port, "destination-port": destinationPort } = forward;
  const listed = forward["destination-addresses"];
  const warn = (problem: string) => warnings.add(`${protocol} port ${port} of ${address} ${problem}`);
  if (port === 0) {
    warn("is not served: there is no such port");
    return [];
  }
  if (destinationPort === 0) warn("rejects connections: its destination port is 0");
  else if (!listed.every(isIPv4)) warn("leaves out its IPv6 destinations");
  const destinations = destinationPort === 0 ? [] : sorted(listed.filter(isIPv4));
  return [{ address, protocol, port, destinations, destinationPort }];
}

/** Every pod in the cluster may have an assignment. Only those that traffic is forwarded to need rules. */
function guardsOf(forwards: Iterable<Forward>, policies: Policies, warnings: Set<string>): Guard[] {
  const groups = new Map<string, { names: readonly string[]; addresses: Set<string>; targets: Map<string, Target> }>();
  for (const { protocol, destinations, destinationPort: port } of forwards) {
    for (const address of destinations) {
      const names = policies.of(address);
      if (names === undefined) continue;
      const key = JSON.stringify(names);
      const group = groups.get(key) ?? { names, addresses: new Set(), targets: new Map<string, Target>() };
      groups.set(key, group);
      group.addresses.add(address);
      group.targets.set(`${protocol} ${port}`, { protocol, port });
    }
  }
  return inKeyOrder(groups).flatMap(({ names, addresses, targets }) => {
    for (const name of names) {
      const count = policies.count(name);
      if (count === 0) warnings.add(`policy ${name} allows nothing: it is assigned, but was not sent`);
      if (count > 1) warnings.add(`${count} policies are named ${name}, and allow only what all allow; rename them`);
    }
    const denials = inKeyOrder(targets)
      .map((target) => ({ ...target, sources: policies.denied(names, target) }))
      .filter(({ sources }) => sources.length > 0);
    return denials.length > 0 ? [{ destinations: sorted(addresses), denials }] : [];
  });
}

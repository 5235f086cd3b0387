import type { IngressRule, PortRange } from "../../cloudprovider/endpoints.ts";
import type { IPBlock, NetworkPolicy, Pod, PolicyPort } from "../../kube/backends.ts";
import { keyOf } from "../../kube/resources.ts";
import { canonicalCIDR } from "../../net/address.ts";
import { subtract } from "./cidrs.ts";

const EVERYONE = ["0.0.0.0/0", "::/0"];

/** What a policy admits from outside the cluster, as far as that is the same for every pod. */
export interface CompiledPolicy {
  readonly rules: readonly { readonly sources: readonly string[]; readonly ports: readonly PolicyPort[] }[];
  readonly problems: readonly string[];
}

/** A policy that names no types restricts ingress, whatever rules it has. */
export const restrictsIngress = ({ spec: { policyTypes = [] } }: NetworkPolicy): boolean =>
  policyTypes.length === 0 || policyTypes.includes("Ingress");

/** Peers that select pods or namespaces are dropped: no client of a load balancer comes to it as a pod. */
export function compile(policy: NetworkPolicy): CompiledPolicy {
  const problems: string[] = [];
  const sourcesOf = ({ cidr, except = [] }: IPBlock): string[] => {
    const written = [cidr, ...except];
    const unreadable = written.find((range) => canonicalCIDR(range) === undefined);
    const [block, ...holes] = written.flatMap((range) => canonicalCIDR(range) ?? []);
    if (block !== undefined && unreadable === undefined) return subtract(block, holes);
    problems.push(
      `NetworkPolicy ${keyOf(policy)}: the ipBlock with ${JSON.stringify(unreadable)} admits nobody; ` +
        "write that as a CIDR such as 192.0.2.0/24",
    );
    return [];
  };
  const rules = (policy.spec.ingress ?? []).map(({ from = [], ports = [] }) => ({
    sources: from.length === 0 ? EVERYONE : from.flatMap(({ ipBlock }) => (ipBlock ? sourcesOf(ipBlock) : [])),
    ports,
  }));
  return { rules: rules.filter(({ sources }) => sources.length > 0), problems };
}

/** A policy's rules for one pod that it selects. A port name that the pod lacks opens nothing. */
export function rulesFor({ rules }: CompiledPolicy, pod: Pod): IngressRule[] {
  return rules.map(({ sources, ports }) => ({
    sources,
    ports: ports.length === 0 ? undefined : ports.flatMap((port) => rangesOf(port, pod)),
  }));
}

function rangesOf({ protocol = "TCP", port, endPort }: PolicyPort, pod: Pod): PortRange[] {
  if (port === undefined) return [{ protocol, first: 1, last: 65_535 }];
  if (typeof port === "number") return [{ protocol, first: port, last: endPort ?? port }];
  return pod.spec.containers
    .flatMap(({ ports = [] }) => ports)
    .filter((named) => named.name === port && named.protocol === protocol)
    .map(({ containerPort }) => ({ protocol, first: containerPort, last: containerPort }));
}

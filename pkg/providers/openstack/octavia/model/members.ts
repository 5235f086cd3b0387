import { preferReady } from "../../../../cloudprovider/endpoints.ts";
import type { IPFamily } from "../../../../cloudprovider/l3ports.ts";
import type { BackendNode, Notice, ServicePort } from "../../../../cloudprovider/loadbalancer.ts";
import { canonicalAddress, familyOf } from "../../../../net/address.ts";
import { annotations } from "./annotations.ts";
import { serialMemberName } from "./names.ts";
import type { Settings } from "./settings.ts";
import type { Request, Situation, WantedMember } from "./types.ts";

/** The Node's first InternalIP of the family, else its first ExternalIP. */
export function memberAddress(node: BackendNode, family: IPFamily): string | undefined {
  return ["InternalIP", "ExternalIP"]
    .flatMap((type) => node.addresses.filter((entry) => entry.type === type))
    .flatMap(({ address }) => canonicalAddress(address) ?? [])
    .find((address) => familyOf(address) === family);
}

/** The Nodes that `node-selector` admits, by name. */
export function selectedNodes({ nodeSelector }: Settings, nodes: readonly BackendNode[]): BackendNode[] {
  const admitted = ({ labels }: BackendNode) =>
    nodeSelector.every(({ key, value }) => Object.hasOwn(labels, key) && (value ?? labels[key]) === labels[key]);
  return nodes.filter(admitted).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The port on which this pool's monitor asks each Node whether it has an endpoint, if it can. */
export function healthPort({ service, settings, features }: Request, port: ServicePort): number | undefined {
  const possible = port.protocol === "UDP" ? features.httpMonitorsOnUDP : !features.ovn;
  const wanted = service.externalTrafficPolicy === "Local" && settings.monitor !== undefined;
  return wanted && possible ? service.healthCheckNodePort : undefined;
}

const follows = (request: Request, port: ServicePort) =>
  request.service.externalTrafficPolicy === "Local" && healthPort(request, port) === undefined;

/** Whether no monitor can tell which Nodes have an endpoint, so that `wantedOf` needs the endpoints. */
export const followsEndpoints = (request: Request): boolean =>
  request.service.ports.some((port) => follows(request, port));

export interface Membership {
  readonly keep: boolean;
  readonly warnings: readonly Notice[];
  of(port: ServicePort): WantedMember[];
}

function membersOn(situation: Situation, nodes: readonly BackendNode[], port: ServicePort): WantedMember[] {
  const { service, settings, features, memberSubnetID, secondSubnetID } = situation;
  const { nodePort } = port;
  if (!nodePort) return [];
  const [first = "IPv4", second] = service.families;
  const subnets = new Map([[first, memberSubnetID]]);
  // An amphora proxies TCP from either family. Everything else is forwarded, and stays in the client's family.
  if (second && secondSubnetID && (features.ovn || port.protocol !== "TCP")) subnets.set(second, secondSubnetID);
  const monitor_port = healthPort(situation, port);
  // Octavia refuses a batch that holds an address twice, as it would while a Node's replacement has its address.
  const members = new Map<string, WantedMember>();
  for (const [family, subnet_id] of subnets)
    for (const node of nodes) {
      const address = memberAddress(node, family);
      if (address === undefined || members.has(address)) continue;
      const name = settings.serialAPICalls ? serialMemberName(node.name, address, nodePort) : node.name;
      members.set(address, { name, address, protocol_port: nodePort, subnet_id, monitor_port });
    }
  return [...members.values()];
}

function warningsOf(situation: Situation, selected: readonly BackendNode[]): Notice[] {
  const { service, nodes, endpoints } = situation;
  const [family = "IPv4"] = service.families;
  const warnings: Notice[] = [];
  const noMembers = (message: string) => warnings.push({ reason: "LoadBalancerNoMembers", message });
  if (selected.length === 0 && nodes.length > 0)
    noMembers(`no Node has the labels of ${annotations.nodeSelector.name}, or of node-selector in cloud.conf`);
  if (selected.length > 0 && !selected.some((node) => memberAddress(node, family)))
    noMembers(`no Node has an ${family} address, and ${family} is the first of spec.ipFamilies`);
  const closed = service.ports.filter(({ nodePort }) => !nodePort).map(({ port }) => port);
  if (closed.length > 0)
    noMembers(`port ${closed.join(", ")} has no nodePort to send traffic to; set spec.allocateLoadBalancerNodePorts`);
  if (endpoints?.kind === "unavailable" && followsEndpoints(situation))
    warnings.push({
      reason: "LoadBalancerLocalPolicyUnchecked",
      message: `externalTrafficPolicy is Local, but traffic will also reach Nodes without endpoints: no HTTP monitor checks them, and ${endpoints.reason}`,
    });
  return warnings;
}

export function membershipOf(situation: Situation): Membership {
  const { settings, nodes, endpoints } = situation;
  const selected = selectedNodes(settings, nodes);
  const hosts = new Set(endpoints?.kind === "known" ? preferReady(endpoints.endpoints).map((e) => e.nodeName) : []);
  const hosting = selected.filter(({ name }) => hosts.has(name));
  // Without endpoints traffic fails either way, and the next one often starts where the last one was.
  const waiting = followsEndpoints(situation) && endpoints?.kind !== "unavailable" && hosting.length === 0;
  return {
    keep: nodes.length === 0 || waiting,
    warnings: warningsOf(situation, selected),
    of: (port) => membersOn(situation, follows(situation, port) && hosting.length > 0 ? hosting : selected, port),
  };
}

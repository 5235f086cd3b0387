import type { BackendNode, LoadBalancedService, Notice, ServicePort } from "../cloudprovider/loadbalancer.ts";
import { canonicalAddress, familyOf } from "../net/address.ts";
import type { Frontend } from "../wire/table.ts";

/** The forwards of some of a Service's ports on one address, to their node ports. */
export function frontendsOf(service: LoadBalancedService, address: string, ports: readonly ServicePort[]): Frontend[] {
  return ports.map(({ protocol, port, nodePort }) => ({
    address,
    protocol,
    port,
    backends: nodePort ? { kind: "nodes", port: nodePort } : { kind: "endpoints", endpoints: [] },
    sourceRanges: service.sourceRanges?.filter((range) => familyOf(range) === familyOf(address)),
    sticky: service.clientIPAffinity,
  }));
}

/**
 * Each ready Node's first internal address of each family. When no Node is ready it is likelier that the control plane
 * has lost sight of them than that all are down, so then all stay.
 */
export function nodeAddresses(nodes: readonly BackendNode[]): string[] {
  const ready = nodes.filter((node) => node.ready);
  const addresses = (ready.length > 0 ? ready : nodes).flatMap(({ addresses }) => {
    const internal = addresses.flatMap(
      ({ type, address }) => (type === "InternalIP" && canonicalAddress(address)) || [],
    );
    return internal.filter(
      (address, index) => internal.findIndex((one) => familyOf(one) === familyOf(address)) === index,
    );
  });
  return [...new Set(addresses)].sort();
}

/** What the Service asks for and does not get. */
export function warningsOf(service: LoadBalancedService, hasNodes: boolean): Notice[] {
  const warnings: Notice[] = [];
  const warn = (reason: string, message: string): void => void warnings.push({ reason, message });
  if (!hasNodes) warn("UnAvailableLoadBalancer", "no Node can take traffic, so connections are rejected");
  if (service.ports.some(({ nodePort }) => !nodePort)) {
    warn("NoNodePort", "a port without a node port rejects connections; set spec.allocateLoadBalancerNodePorts");
  }
  if (service.requestedAddress) warn("LoadBalancerIPIgnored", "spec.loadBalancerIP is not honoured; remove it");
  if (service.families.includes("IPv6")) warn("UnsupportedIPFamily", "the gateways serve only its IPv4 family");
  if (service.externalTrafficPolicy === "Local") {
    warn("TrafficPolicyIgnored", "traffic also goes to Nodes without an endpoint; set externalTrafficPolicy: Cluster");
  }
  return warnings;
}

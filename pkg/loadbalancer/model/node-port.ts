import { preferReady, type ServiceEndpoint } from "../../cloudprovider/endpoints.ts";
import type { Notice } from "../../cloudprovider/loadbalancer.ts";
import { type Family, familyOf } from "../../net/address.ts";
import { type Layer, NOWHERE } from "./layer.ts";
import { type NodeSet, nodeAddresses } from "./nodes.ts";

/** To the Service's node ports: on every Node, or under policy `Local` on those that have one of its endpoints. */
export const nodePortLayer: Layer = {
  reads: ({ externalTrafficPolicy }) => (externalTrafficPolicy === "Local" ? "endpoints" : "nothing"),

  route({ service, nodes, endpoints }, family) {
    const warnings: Notice[] = [];
    const warn = (reason: string, message: string): void => void warnings.push({ reason, message });
    const known = endpoints?.kind === "known" ? endpoints.endpoints : undefined;
    const hosts = known && hostsOf(known, nodes, family);

    if (!nodes.families.has(family)) {
      warn("UnAvailableLoadBalancer", `no Node can take ${family} traffic, so connections are rejected`);
    } else if (known?.length && !hosts?.length) {
      const fix = "move its pods, or set externalTrafficPolicy: Cluster";
      warn(
        "NoLocalEndpoints",
        `no endpoint is on a Node that takes ${family} traffic, so connections are rejected; ${fix}`,
      );
    }
    if (service.ports.some(({ nodePort }) => !nodePort)) {
      warn("NoNodePort", "a port without a node port rejects connections; set spec.allocateLoadBalancerNodePorts");
    }
    if (endpoints?.kind === "unavailable") {
      const effect = "only the gateways' health checks keep traffic from Nodes without an endpoint";
      warn("EndpointsUnavailable", `${effect}: ${endpoints.reason}`);
    }

    // The gateways ask a health-check node port only of backends that are listed one by one.
    const listed =
      endpoints?.kind === "unavailable" ? nodes.addresses.filter((one) => familyOf(one) === family) : hosts;
    return {
      warnings,
      target({ nodePort: port }) {
        if (!port) return NOWHERE;
        if (!listed) return { backends: { kind: "nodes", port } };
        const backends = { kind: "endpoints", endpoints: listed.map((address) => ({ address, port })) } as const;
        return { backends, healthPort: service.healthCheckNodePort };
      },
    };
  },
};

function hostsOf(endpoints: readonly ServiceEndpoint[], { byName }: NodeSet, family: Family): string[] {
  const reachable = endpoints.filter(({ nodeName = "" }) => byName.has(nodeName));
  const hosts = new Set(preferReady(reachable).flatMap(({ nodeName = "" }) => byName.get(nodeName) ?? []));
  return nodeAddresses([...hosts]).filter((address) => familyOf(address) === family);
}

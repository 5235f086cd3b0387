import type { LoadBalancer } from "../cloudprovider/loadbalancer.ts";
import { GatewayLoadBalancer } from "../loadbalancer/gateway.ts";
import type { Shared } from "./hosting.ts";

/** The back ends that are configured and that the provider can carry, by name. Throws ConfigError. */
export function loadBalancerBackEnds(parts: Omit<Shared, "loadBalancers">): ReadonlyMap<string, LoadBalancer> {
  const backEnds = new Map<string, LoadBalancer>();
  const gateway = gatewayBackEnd(parts);
  if (gateway) backEnds.set("gateway", gateway);
  const { loadBalancer } = parts.cloud;
  if (loadBalancer) backEnds.set(loadBalancer.name, loadBalancer);
  return backEnds;
}

function gatewayBackEnd(parts: Omit<Shared, "loadBalancers">): LoadBalancer | undefined {
  const { config, cluster, cloud, executor, clock, metrics, fence } = parts;
  if (!config.gateway) return undefined;
  const log = parts.log.child({ backend: "gateway" });
  if (!cloud.l3Ports) {
    log.warn("Skipping the back end", { reason: "the cloud provider has no addresses to give" });
    return undefined;
  }
  const options = {
    config: config.gateway,
    clusterID: cluster.id,
    forLbaas: config.origin === "lbaas",
    l3Ports: cloud.l3Ports,
    executor,
  };
  return new GatewayLoadBalancer(options, { log, clock, metrics, fence });
}

import type { LoadBalancer } from "../cloudprovider/loadbalancer.ts";
import { GatewayLoadBalancer } from "../loadbalancer/gateway.ts";
import type { Shared } from "./hosting.ts";

/** The back ends that are configured and that the provider can carry, by name. Throws ConfigError. */
export function loadBalancerBackEnds(parts: Omit<Shared, "loadBalancers">): ReadonlyMap<string, LoadBalancer> {
  const { config, cluster, cloud, executor, clock, metrics } = parts;
  if (!config.gateway) return new Map();
  const log = parts.log.child({ backend: "gateway" });
  if (!cloud.l3Ports) {
    log.warn("Skipping the back end", { reason: "the cloud provider has no addresses to give" });
    return new Map();
  }
  const options = {
    config: config.gateway,
    clusterID: cluster.id,
    forLbaas: config.origin === "lbaas",
    l3Ports: cloud.l3Ports,
    executor,
  };
  return new Map([["gateway", new GatewayLoadBalancer(options, { log, clock, metrics })]]);
}

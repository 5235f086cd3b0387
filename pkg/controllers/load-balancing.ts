import type { ControllerContext } from "./controller.ts";

/** Why the controllers that serve `type: LoadBalancer` have nothing to do, if they have not. */
export function whyNoLoadBalancers({ config, loadBalancers }: ControllerContext): string | undefined {
  if (config.openstack?.loadBalancer.enabled === false && !config.gateway) {
    return "cloud.conf sets enabled=false under [LoadBalancer]";
  }
  return loadBalancers.size === 0 ? "no load balancer back end is configured" : undefined;
}

import type { LoadBalancedService, Notice } from "../cloudprovider/loadbalancer.ts";
import type { GatewayConfig } from "../config/config.ts";
import { listenerOf, type Want } from "./mapper.ts";

const ADDRESS_GROUP = "berth-ccm.dev/address-group";
const INTERNAL = "service.beta.kubernetes.io/openstack-internal-load-balancer";

export type Sharing = GatewayConfig["sharing"];

export const groupOf = (service: LoadBalancedService): string | undefined =>
  service.annotations[ADDRESS_GROUP]?.trim() || undefined;

export function wantOf(service: LoadBalancedService, sharing: Sharing, group: string | undefined): Want {
  return { key: service.key, scope: scopeOf(service, sharing, group), listeners: service.ports.map(listenerOf), group };
}

/** A group reaches no further than the operator lets Services share, so a name lets nobody into another namespace. */
function scopeOf({ key, namespace }: LoadBalancedService, sharing: Sharing, group: string | undefined): string {
  const alone = group === undefined ? sharing === "none" : group.toLowerCase() === "none";
  return JSON.stringify(alone ? [key] : [sharing === "cluster" ? "" : namespace, group]);
}

/** Why the Service cannot have an address, if it cannot. */
export function obstacleOf({ families, annotations }: LoadBalancedService, floatingIPs: boolean): Notice | undefined {
  if (!families.includes("IPv4")) {
    return { reason: "UnsupportedIPFamily", message: "the gateways serve only IPv4; add it to spec.ipFamilies" };
  }
  if (floatingIPs && (annotations[INTERNAL] ?? "false") !== "false") {
    const message = `annotation ${INTERNAL} is not honoured, as every gateway address is public; remove it to go public`;
    return { reason: "UnsupportedAnnotation", message };
  }
  return undefined;
}

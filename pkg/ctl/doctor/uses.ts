import type { InterfacePolicy } from "../../apis/interface-policy.ts";
import type { GatewayConfig } from "../../config/config.ts";
import type { Hosted } from "../../manager/manager.ts";
import { offersOctavia } from "../../providers/openstack/provider.ts";

/** What berth-ccm would use under these settings. Nothing else is checked. */
export interface Uses {
  /** A controller that looks for the Nodes' servers. */
  readonly nodes: boolean;
  readonly nodeDeletion: boolean;
  readonly nodeSync: boolean;
  readonly routerID: string | undefined;
  readonly gateway: GatewayConfig | undefined;
  /** `on request`: only Services that ask for Octavia get it. */
  readonly octavia: "by default" | "on request" | undefined;
  readonly interfaces: boolean;
  readonly podIPs: boolean;
}

export const runs = ({ controllers, migration }: Hosted, alias: string): boolean =>
  [...controllers, ...(migration?.controllers ?? [])].some((one) => one.alias === alias);

export function usesOf(hosted: Hosted, configureRoutes: boolean, policies: readonly InterfacePolicy[]): Uses {
  const { config, provider } = hosted;
  const openstack = provider.name === "openstack" ? config.openstack : undefined;
  const onCloud = (alias: string) => openstack !== undefined && runs(hosted, alias);
  const octavia = onCloud("service") && offersOctavia(config);
  const share = config.loadBalancer.defaultBackend === "octavia" ? "by default" : "on request";
  return {
    nodes: onCloud("cloud-node") || onCloud("cloud-node-lifecycle"),
    nodeDeletion: onCloud("cloud-node-lifecycle") && config.nodeLifecycle.deleteNodes,
    nodeSync: onCloud("node-sync") && config.nodeSync.enabled,
    routerID: onCloud("route") && configureRoutes ? openstack?.route.routerID : undefined,
    gateway: runs(hosted, "service") ? config.gateway : undefined,
    octavia: octavia ? share : undefined,
    interfaces: onCloud("interfaces") && policies.length > 0,
    podIPs: onCloud("ippool") && policies.some(({ spec }) => spec.interfaces.some(({ podIPs }) => podIPs)),
  };
}

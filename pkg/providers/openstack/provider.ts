import type { ProviderDefinition } from "../../cloudprovider/provider.ts";
import type { Config } from "../../config/config.ts";
import { ConfigError } from "../../config/error.ts";
import { OpenStack } from "../../openstack/openstack.ts";
import { ENTRY_PREFIX } from "./instances/entries.ts";
import { OpenStackInstances } from "./instances/instances.ts";
import { NeutronInterfaces } from "./interfaces/interfaces.ts";
import { NeutronAddresses } from "./interfaces/pool-addresses.ts";
import { GatewayMarks } from "./l3/marks.ts";
import { NeutronL3Ports } from "./l3/ports.ts";
import { OctaviaLoadBalancer } from "./octavia/backend.ts";
import { CredentialsReload, type LoginFiles } from "./reload.ts";
import { NeutronRoutes } from "./routes/routes.ts";

/** A ch-k8s-lbaas file stands for a controller that runs beside another cloud controller manager. */
export const offersOctavia = ({ openstack, origin }: Config): boolean =>
  openstack?.loadBalancer.enabled === true && origin !== "lbaas";

/** With `files`, the credentials follow them. */
export function openstackProvider(config: Config, userAgent = "berth-ccm", files?: LoginFiles): ProviderDefinition {
  return {
    name: "openstack",
    create(context) {
      const { openstack } = config;
      if (!openstack) {
        throw new ConfigError(["the openstack provider has no credentials; pass a cloud.conf with --cloud-config"]);
      }
      const options = { timeoutMs: openstack.requestTimeoutMs, userAgent, proxyVariables: process.env };
      const offersEntries = config.nodeSync.enabled;
      const serverMetadataPrefix = offersEntries ? ENTRY_PREFIX : undefined;
      const cloud = new OpenStack(openstack.auth, { ...options, serverMetadataPrefix }, context);
      const { subnetID: IPv4, ipv6SubnetID: IPv6 } = config.gateway ?? {};
      const marks = new GatewayMarks(context.cluster, config.origin === "lbaas");
      const { routerID } = openstack.route;
      const octavia = { cloud, config: openstack, resyncIntervalMs: config.loadBalancer.resyncIntervalMs };
      const interfaces = new NeutronInterfaces(cloud, openstack, context);
      const closing = new AbortController();
      if (files) void new CredentialsReload(cloud, files, context).run(closing.signal);
      return {
        loadBalancer: offersOctavia(config) ? new OctaviaLoadBalancer(octavia, context) : undefined,
        l3Ports: (IPv4 ?? IPv6) ? new NeutronL3Ports(cloud, marks, { IPv4, IPv6 }, context.clock) : undefined,
        instances: new OpenStackInstances(cloud, { ...openstack, offersEntries, interfaces }, context.clock),
        interfaces,
        addresses: new NeutronAddresses(cloud, context),
        routes: routerID === undefined ? undefined : new NeutronRoutes(cloud.neutron, routerID, context),
        close() {
          closing.abort();
          cloud.close();
        },
      };
    },
  };
}

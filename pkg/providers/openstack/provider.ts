import type { ProviderDefinition } from "../../cloudprovider/provider.ts";
import type { Config } from "../../config/config.ts";
import { ConfigError } from "../../config/error.ts";
import { OpenStack } from "../../openstack/openstack.ts";
import { OpenStackInstances } from "./instances.ts";
import { NeutronL3Ports } from "./l3ports.ts";

export function openstackProvider(config: Config): ProviderDefinition {
  return {
    name: "openstack",
    create(context) {
      const { openstack } = config;
      if (!openstack) {
        throw new ConfigError(["the openstack provider has no credentials; pass a cloud.conf with --cloud-config"]);
      }
      const options = { timeoutMs: openstack.requestTimeoutMs, userAgent: "berth-ccm", proxyVariables: process.env };
      const cloud = new OpenStack(openstack.auth, options, context);
      const { subnetID, floatingNetworkID } = config.gateway ?? {};
      return {
        l3Ports: subnetID ? new NeutronL3Ports(cloud, context.cluster, { subnetID, floatingNetworkID }) : undefined,
        instances: new OpenStackInstances(cloud, openstack, context.clock),
        close: () => cloud.close(),
      };
    },
  };
}

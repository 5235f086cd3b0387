import { randomUUID } from "node:crypto";
import type { Cloud } from "./cloud.ts";

/** What berth leaves of Services and Nodes that vanish while it is down, with the marks that the manual gives. */
export function leftovers(cloud: Cloud, clusterID: string) {
  const mark = (use: string) => `[berth-ccm.dev/v1 ${use} ${clusterID}]`;
  const port = (fields = {}) =>
    cloud.create("neutron", "port", {
      network_id: cloud.ids.network,
      fixed_ips: [{ subnet_id: cloud.ids.subnet }],
      ...fields,
    });
  const floatingIP = (description: string, port_id?: string) =>
    cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork, description, port_id });
  return {
    mark,
    port,
    floatingIP,
    async gateway() {
      const description = `Managed by berth ${mark("gateway")}`;
      const made = await port({ description });
      return { port: made, ip: await floatingIP(description, made.id) };
    },
    async octavia(service = "web") {
      const name = `kube_service_kubernetes_shop_${service}`;
      const balancer = await cloud.createLoadBalancer({ name, tags: [name, mark("octavia")] });
      const description = `Floating IP for Kubernetes external service shop/${service} ${mark("octavia")} from cluster kubernetes`;
      return { balancer, ip: await floatingIP(description, balancer.vip_port_id) };
    },
    group: () =>
      cloud.create("neutron", "security_group", {
        name: `lb-sg-${randomUUID()}-shop-web`,
        description: `Security Group for shop/web Service LoadBalancer ${mark("octavia")} in cluster kubernetes`,
      }),
    nic: (serverID: string = randomUUID(), slot = "storage/ceph/0") =>
      port({ name: `berth:${serverID}:${slot}`, description: `berth-ccm.dev/cluster=${clusterID}` }),
    /** The IDs of the project's load balancers, floating IPs, groups, and ports other than those of Octavia and servers. */
    async held(): Promise<string[]> {
      const ports = (await cloud.ports()).filter(({ device_id }) => !device_id.startsWith("lb-"));
      const others = [cloud.list("octavia", "loadbalancers"), cloud.floatingIPs(), cloud.securityGroups()];
      return [...ports, ...(await Promise.all(others)).flat()].map(({ id }) => id).sort();
    },
  };
}

export const idsOf = (...resources: { id: string }[]): string[] => resources.map(({ id }) => id).sort();

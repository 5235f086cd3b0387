// What OCCM and the in-tree provider leave in Octavia, for the Nodes of the Octavia rig.
import { ID } from "./octavia-rig.ts";

export const nameOf = (key: string, cluster = "kubernetes") => `kube_service_${cluster}_${key.replace("/", "_")}`;

/** A listener as a predecessor made it, with members on the rig's Nodes unless `net` says otherwise. */
export function listener(port: number, name: string, { tags, net = "10.0.200", prefix = "" } = {}) {
  const members = [1, 2, 3].map((n) => ({
    name: `${prefix}node-${n}`,
    address: `${net}.${n}`,
    protocol_port: 30_000 + port,
  }));
  const default_pool = {
    name: name.replace("listener", "pool"),
    protocol: "TCP",
    lb_algorithm: "ROUND_ROBIN",
    members,
  };
  return { name, protocol: "TCP", protocol_port: port, tags, default_pool };
}

/** A load balancer with a floating IP, and what its Service would show. */
export async function inherit({ cloud }, fields, description = "") {
  const balancer = await cloud.createLoadBalancer(fields);
  const body = { floating_network_id: cloud.ids.publicNetwork, port_id: balancer.vip_port_id, description };
  const { floating_ip_address: ip } = await cloud.create("neutron", "floatingip", body);
  return { id: balancer.id, ip, live: { ingress: [{ ip }], annotations: { [ID]: balancer.id } } };
}

export function byOCCM(rig, { cluster = "kubernetes", tagged = true, net = "10.0.200" } = {}) {
  const name = nameOf("shop/web", cluster);
  const tags = tagged ? [name] : undefined;
  const description = `Kubernetes external service shop/web from cluster ${cluster}`;
  const listeners = [listener(80, `listener_0_${name}`, { tags, net })];
  return inherit(rig, { name, description, tags, listeners }, `Floating IP for ${description}`);
}

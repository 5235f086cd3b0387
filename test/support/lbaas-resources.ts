import type { Cloud } from "./cloud.ts";
import type { Cluster } from "./cluster.ts";
import { objects } from "./objects.ts";

/** Both the tag and the annotation. */
export const MANAGED = "cah-loadbalancer.k8s.cloudandheat.com/managed";
export const INBOUND_PORT = "cah-loadbalancer.k8s.cloudandheat.com/inbound-port";
export const DESCRIPTION = "Managed by cah-loadbalancer";

export type LbaasAddress = Awaited<ReturnType<typeof provisionAsLbaas>>;

/** A port and its floating IP, made by the calls that ch-k8s-lbaas makes. */
export async function provisionAsLbaas({ create, must, ids }: Cloud) {
  async function tagged(kind: string, fields: object) {
    const made = await create("neutron", kind, { ...fields, description: DESCRIPTION });
    await must("neutron", "PUT", `/${kind}s/${made.id}/tags`, { tags: [MANAGED] });
    return made;
  }
  const fixed_ips = [{ subnet_id: ids.subnet }];
  const port = await tagged("port", { network_id: ids.network, fixed_ips, port_security_enabled: false });
  const floating = await tagged("floatingip", { floating_network_id: ids.publicNetwork, port_id: port.id });
  return {
    id: port.id,
    floatingID: floating.id,
    fixed: port.fixed_ips[0].ip_address,
    ip: floating.floating_ip_address,
  };
}

/** A Service as ch-k8s-lbaas leaves it once it is served on that address. */
export async function serveAsLbaas(
  cluster: Pick<Cluster, "api">,
  key: string,
  { id, ip }: Pick<LbaasAddress, "id" | "ip">,
  options = {},
) {
  const [name, namespace = "default"] = key.split("/").reverse();
  const annotations = { [MANAGED]: "true", [INBOUND_PORT]: id };
  await objects(cluster).createService(name, { ...options, namespace, annotations });
  const status = { loadBalancer: { ingress: [{ ip }] } };
  await cluster.api("PATCH", `/api/v1/namespaces/${namespace}/services/${name}/status`, { status });
}

import type { Cloud } from "../support/cloud.ts";

const STRANGER = "stranger";
/** Outside every network that a scenario uses. */
export const DECOY_ROUTE = "192.0.2.128/26";
export const DECOY_PAIR = "192.0.2.200";

/** Things that look much like berth's, and that it must leave alone: a user's, and another cluster's. */
export async function plantDecoys({ ids, create, must }: Cloud) {
  if (!ids.network) return;
  const place = { network_id: ids.network, fixed_ips: [{ subnet_id: ids.subnet }] };
  const expose = (port, description: string) =>
    create("neutron", "floatingip", { floating_network_id: ids.publicNetwork, port_id: port?.id, description });

  const pairs = [{ ip_address: DECOY_PAIR }];
  const users = await create("neutron", "port", { ...place, name: "decoy-user", allowed_address_pairs: pairs });
  await expose(users, "decoy of a user's");
  const routes = [{ destination: DECOY_ROUTE, nexthop: users.fixed_ips[0].ip_address }];
  await must("neutron", "PUT", `/routers/${ids.router}`, { router: { routes } });

  const description = `Managed by berth [berth-ccm.dev/v1 gateway ${STRANGER}]`;
  await expose(await create("neutron", "port", { ...place, name: "decoy-stranger", description }), description);
  // It has the default cluster name, and serves nothing: all that tells it from a leak of berth's is the mark.
  const mark = `[berth-ccm.dev/v1 octavia ${STRANGER}]`;
  await expose(undefined, `Floating IP for Kubernetes external service default/decoy ${mark} from cluster kubernetes`);
}

/** Bait for the sweeps: another cluster's load balancer with no Service here, and its port with no server. */
export async function plantOrphanDecoys(cloud: Cloud) {
  const { ids, create } = cloud;
  if (!ids.network) return;
  const name = "kube_service_kubernetes_default_decoy";
  await cloud.createLoadBalancer({ name, tags: [name, `[berth-ccm.dev/v1 octavia ${STRANGER}]`] });
  await create("neutron", "port", {
    network_id: ids.network,
    name: "berth:00000000-0000-4000-a000-000000000000:decoy",
    description: `berth-ccm.dev/cluster=${STRANGER}`,
  });
}

/** A server comes with an address pair of its user's, in the list that berth edits. */
export const withDecoyPair =
  ({ createServer, must }: Cloud): Cloud["createServer"] =>
  async (name, options) => {
    const server = await createServer(name, options);
    if (!server.portID) return server;
    const { port } = await must("neutron", "GET", `/ports/${server.portID}`);
    if (port.port_security_enabled === false) return server;
    const allowed_address_pairs = [...port.allowed_address_pairs, { ip_address: DECOY_PAIR }];
    await must("neutron", "PUT", `/ports/${port.id}`, { port: { allowed_address_pairs } });
    return server;
  };

import type { Cloud } from "./cloud.ts";
import { connect, createNetns } from "./netns.ts";
import { startGatewayIn } from "./netns-gateway.ts";
import { ask, startBackend } from "./netns-traffic.ts";

const OUTSIDE = { router: "203.0.113.1", client: "203.0.113.2" };

export type Site = Awaited<ReturnType<typeof startSite>>;

/**
 * The cloud's network as namespaces, since neither the simulator nor the lab forwards a packet:
 *
 *     client ── router ──┬── gateway (berth-gateway)
 *                        └── one host per Node
 */
export async function startSite(cloud: Cloud) {
  const [client, router, gatewayServer, { subnet }] = await Promise.all([
    createNetns("client"),
    createNetns("router", { forwarding: true }),
    cloud.createServer("gateway"),
    cloud.must("neutron", "GET", `/subnets/${cloud.ids.subnet}`),
  ]);
  const onSubnet = (address: string) => `${address}/${subnet.cidr.split("/")[1]}`;

  await connect(router, [`${OUTSIDE.router}/24`], client, [`${OUTSIDE.client}/24`]);
  await client.route("default", OUTSIDE.router);
  // A bridge with no address of its own takes its lowest port's, and so changes it as hosts join.
  await router.ip("link", "add", "subnet", "address", "02:00:00:00:00:01", "up", "type", "bridge");
  await router.ip("address", "add", onSubnet(subnet.gateway_ip), "dev", "subnet");

  async function addHost(role: string, address: string, options?: { forwarding: boolean }) {
    const host = await createNetns(role, options);
    await router.ip("link", "set", await connect(router, [], host, [onSubnet(address)]), "master", "subnet");
    await host.route("default", subnet.gateway_ip);
    return host;
  }
  const gatewayHost = await addHost("gateway", gatewayServer.address, { forwarding: true });

  return {
    client,
    gatewayHost,
    gateway: await startGatewayIn(gatewayHost),
    /** A host that answers on these node ports with its address and the port, where kube-proxy and Pods would. */
    addNode: async (address: string, nodePorts: number[]) => startBackend(await addHost("node", address), nodePorts),
    /** Does as Neutron's router would for the floating IPs that Neutron reports now: one-to-one NAT. */
    async followNeutron() {
      const bound = (await cloud.floatingIPs()).filter(({ fixed_ip_address }) => fixed_ip_address);
      const rules = bound.flatMap(({ floating_ip_address: floating, fixed_ip_address: fixed }) => [
        `add rule ip router inbound ip daddr ${floating} dnat to ${fixed}`,
        `add rule ip router outbound ip saddr ${fixed} snat to ${floating}`,
      ]);
      await router.nft(`
        flush ruleset
        table ip router {
          chain inbound { type nat hook prerouting priority dstnat; }
          chain outbound { type nat hook postrouting priority srcnat; }
        }
        ${rules.join("\n")}
      `);
      for (const { fixed_ip_address } of bound) await router.route(`${fixed_ip_address}/32`, gatewayServer.address);
    },
    /** The pages that the client gets on that many new connections, or why it got none. */
    fetch: (address: string, port: number, times = 1) => ask(client, address, port, { times }),
  };
}

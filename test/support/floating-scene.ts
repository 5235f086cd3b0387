import { beforeEach } from "vitest";
import { FloatingAddresses } from "../../pkg/providers/openstack/octavia/floating/addresses.ts";
import { useNeutronScene } from "./neutron-scene.ts";

/** The Service `shop/web`, the VIP of its load balancer, and berth's floating IP code in front of it. */
export function useFloatingScene(options = {}) {
  const scene = useNeutronScene(options);
  const own = {
    berth: undefined,
    vip: undefined,
    restart: () => void (it.berth = new FloatingAddresses(scene.context())),
    /** One pass, after which the status shows the result. */
    async ensure({ key = "shop/web", ...options } = {}) {
      const source = { networkID: scene.cloud.ids.publicNetwork };
      const request = { service: scene.service(key), vip: it.vip, role: "owner", internal: false, keep: false, source };
      const result = await it.berth.ensure({ ...request, ...options }, scene.signal);
      scene.service(key, { ingress: [{ ip: result.address }] });
      return result;
    },
    async release({ key = "shop/web", ...options } = {}) {
      const service = scene.service(key, { leaving: true });
      await it.berth.release(
        { service, vipPortID: it.vip.portID, role: "owner", keep: false, ...options },
        scene.signal,
      );
      scene.services.delete(key);
    },
    resync: () => it.berth.resync(scene.signal),
    /** A floating IP that someone else makes. */
    async allocate(fields = {}) {
      const body = { floating_network_id: scene.cloud.ids.publicNetwork, ...fields };
      return (await scene.cloud.create("neutron", "floatingip", body)).floating_ip_address;
    },
    find: async (address: string) =>
      (await scene.cloud.list("neutron", "floatingips", `floating_ip_address=${address}`))[0],
    async move(address: string, port_id: string | null) {
      const { id } = await it.find(address);
      await scene.cloud.must("neutron", "PUT", `/floatingips/${id}`, { floatingip: { port_id } });
    },
    /** The addresses that bear one of this cluster's marks. */
    marked: async () =>
      (await scene.cloud.floatingIPs())
        .filter(({ description }) => description.includes(scene.cluster.id))
        .map(({ floating_ip_address }) => floating_ip_address),
    described: (use = "octavia", key = "shop/web", cluster = "prod") =>
      `Floating IP for Kubernetes external service ${key} [berth-ccm.dev/v1 ${use} ${scene.cluster.id}] from cluster ${cluster}`,
  };
  const it = Object.assign(scene, own);
  beforeEach(async () => {
    it.vip = await scene.port();
    it.restart();
  });
  return it;
}

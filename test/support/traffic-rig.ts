import { newSecretFile } from "./agent.ts";
import { both, type Dual, inside, routeBoth, startNetwork } from "./bare-metal.ts";
import { type CCM, ready, startCCM } from "./ccm.ts";
import { startCluster } from "./cluster.ts";
import { holds, startFailoverGateway } from "./netns-failover.ts";
import { objects } from "./objects.ts";
import { until } from "./process.ts";
import { POD_PORT, startWorker } from "./worker.ts";

export type Layer = "NodePort" | "ClusterIP" | "Pod";
export type TrafficRig = Awaited<ReturnType<typeof startTrafficRig>>;

const SERVICE_CIDR: Dual = { IPv4: "10.96.0.0/16", IPv6: "fd00:96::/112" };
const STATIC_ADDRESSES = [`${inside(100).IPv4}-${inside(119).IPv4}`, `${inside(100).IPv6}/124`];

/**
 * A bare-metal cluster in which every packet is real:
 *
 *     client ── router ──┬── two gateways (berth-gateway, keepalived)
 *                        └── two workers (kube-proxy) ── Pods
 */
export async function startTrafficRig() {
  const [cluster, { client, addHost }] = await Promise.all([
    startCluster({ controllers: "endpointslice-controller" }),
    startNetwork(),
  ]);
  const kube = objects(cluster);
  const secretFile = newSecretFile();

  async function addGateway(index: number) {
    const host = await addHost("gateway", 1 + index);
    // At the default interval, a busy machine would fail over by itself.
    const options = { secretFile, priority: 200 - 50 * index, interval: "1s" };
    return { ...host, agent: await startFailoverGateway(host.netns, options) };
  }
  const [gateways, workers] = await Promise.all([
    Promise.all([1, 2].map(addGateway)),
    Promise.all([1, 2].map(async (index) => startWorker(cluster, await addHost("worker", 10 + index), index))),
  ]);
  // What a network plugin's routing daemon would spread.
  for (const { podCIDR, address, netns } of workers) {
    for (const host of [...gateways, ...workers])
      if (host.netns !== netns) await routeBoth(host.netns, podCIDR, address);
  }
  for (const { netns } of gateways) await routeBoth(netns, SERVICE_CIDR, workers[0].address);

  const agents = gateways.map(({ agent }) => ({ url: agent.url }));
  const configOf = (backendLayer: Layer) => ({
    gateway: { secretFile, agents, backendLayer, staticAddresses: STATIC_ADDRESSES },
  });
  let running: { ccm: CCM; layer: Layer } | undefined;
  async function stopBerth() {
    await running?.ccm.stop();
    running = undefined;
  }

  async function holders(address: string) {
    const held = await Promise.all(gateways.map(({ netns }) => holds(netns, address)));
    return gateways.filter((_, index) => held[index]);
  }

  async function addressesOf(name: string): Promise<Dual | undefined> {
    const [IPv4, IPv6] = ((await kube.getService(name)).status.loadBalancer.ingress ?? []).map(({ ip }) => ip);
    return IPv6 && { IPv4, IPv6 };
  }

  return {
    cluster,
    kube,
    client,
    workers,
    configOf,
    stopBerth,
    addressesOf,
    /** The gateways that have this address on their link. */
    holders,
    /** Runs berth-ccm with the static provider on that layer, in place of one on another. */
    async useLayer(layer: Layer) {
      if (running?.layer === layer) return;
      await stopBerth();
      const config = configOf(layer);
      const ccm = await startCCM({ cluster, config, args: ["--cloud-provider=static"], outlivesTest: true });
      running = { layer, ccm: await ready(ccm) };
    },
    /** A dual-stack Service on this TCP and UDP port. Resolves to its addresses, once one gateway announces them. */
    async serve(name: string, port: number, app: string, spec: object = {}) {
      const ports = [
        { port, protocol: "TCP", targetPort: "page" },
        { port, protocol: "UDP", targetPort: POD_PORT },
      ];
      await kube.createService(name, {
        ports,
        spec: { selector: { app }, ipFamilyPolicy: "RequireDualStack", ...spec },
      });
      const addresses = await until(`both addresses of ${name}`, () => addressesOf(name));
      for (const address of both(addresses)) {
        await until(`one gateway to hold ${address}`, async () => (await holders(address)).length === 1);
      }
      return addresses;
    },
    /** Where the gateways send the connections that `act` makes to this address, each as "ADDRESS PORT". */
    async nextHops(address: string, act: () => Promise<unknown>) {
      const conntrack = (...args: string[]) =>
        Promise.all(gateways.map(({ netns }) => netns.run("conntrack", ...args)));
      await conntrack("--flush");
      await act();
      const flows = (await conntrack("--dump", "--orig-dst", address)).join("");
      const replies = flows.matchAll(/dport=.* src=(\S+) dst=\S+ sport=(\d+)/g);
      return new Set([...replies].map(([, hop, port]) => `${hop} ${port}`));
    },
  };
}

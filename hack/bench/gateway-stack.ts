import { ready, startCCM } from "../../test/support/ccm.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { connect, createNetns } from "../../test/support/netns.ts";
import { startGatewayIn } from "../../test/support/netns-gateway.ts";
import { ask, startBackend } from "../../test/support/netns-traffic.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";

const SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
const POD_PORT = 8080;
const PODS_EACH = 3;
const PORTS_EACH = 100;
/** The probe, and enough others for 10,000 ports. */
const SERVICES = 101;

const podsOf = (service: number) => Array.from({ length: PODS_EACH }, (_, pod) => `10.244.${service}.${pod + 1}`);
const endpoints = (pods: string[]) => pods.map((pod) => ({ addresses: [pod], conditions: { ready: true } }));

export type GatewayStack = Awaited<ReturnType<typeof startGatewayStack>>;

/**
 * A real API server, berth-ccm on the Pod layer and berth-gateway with its default health checks on real nftables.
 * One namespace answers for all Pods. It starts with the probe, a Service of one port and one Pod.
 */
export async function startGatewayStack() {
  if (process.getuid?.() !== 0) throw new Error("this benchmark needs root, for nftables in a network namespace");
  const [cluster, client, host, pods] = await Promise.all([
    startCluster(),
    createNetns("client"),
    createNetns("gateway", { forwarding: true }),
    createNetns("pods"),
  ]);
  const kube = objects(cluster);
  const podAddresses = Array.from({ length: SERVICES }, (_, service) => podsOf(service)).flat();
  await connect(
    host,
    ["10.244.255.254/16"],
    pods,
    podAddresses.map((address) => `${address}/16`),
  );
  await connect(host, ["203.0.113.1/24"], client, ["203.0.113.2/24"]);
  await client.route("default", "203.0.113.1");
  const [gateway] = await Promise.all([startGatewayIn(host), startBackend(pods, [POD_PORT])]);

  const settings = { backendLayer: "Pod", staticAddresses: ["10.100.0.0/24"] };
  const config = { gateway: { secretFile: gateway.secretFile, agents: [{ url: gateway.url }], ...settings } };
  await ready(await startCCM({ cluster, config, leaderElect: true, args: ["--cloud-provider=static", "--v=0"] }));

  const size = { services: 0, ports: 0 };
  async function addService(count: number, members: string[]) {
    const name = `service-${size.services++}`;
    size.ports += count;
    const numbers = Array.from({ length: count }, (_, index) => index);
    await cluster.api("POST", SLICES, {
      metadata: { name, labels: { "kubernetes.io/service-name": name } },
      addressType: "IPv4",
      ports: numbers.map((index) => ({ name: `p${index}`, port: POD_PORT })),
      endpoints: endpoints(members),
    });
    const ports = numbers.map((index) => ({ port: 80 + index, targetPort: POD_PORT }));
    await kube.createService(name, { ports, spec: { allocateLoadBalancerNodePorts: false } });
    return until(`Service ${name} to get an address`, () => kube.addressOf(name));
  }

  const probePods = podsOf(0);
  const probe = await addService(1, probePods.slice(0, 1));
  let turn = 0;
  return {
    host,
    gateway,
    slices: await cluster.watch(SLICES),
    /** Adds Services until there are this many ports. */
    growTo: async (ports: number) => {
      while (size.ports < ports) await addService(Math.min(PORTS_EACH, ports - size.ports), podsOf(size.services));
    },
    /** The Pod that `moveProbe` will choose. */
    nextPod: () => probePods[(turn + 1) % PODS_EACH],
    /** Gives the probe another Pod, with one write to its EndpointSlice. */
    moveProbe: () =>
      cluster.api("PATCH", `${SLICES}/service-0`, { endpoints: endpoints([probePods[++turn % PODS_EACH]]) }),
    /** Whether a real connection reaches the probe's present Pod. */
    probeAnswers: async () => (await ask(client, probe, 80))[0] === `${probePods[turn % PODS_EACH]} ${POD_PORT}`,
  };
}

import { ready, startCCM } from "../../test/support/ccm.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { connect, createNetns } from "../../test/support/netns.ts";
import { startGatewayIn } from "../../test/support/netns-gateway.ts";
import { ask, startBackend } from "../../test/support/netns-traffic.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";

const SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
export const HOST_ADDRESS = "203.0.113.1";
const POD_PORT = 8080;
const PODS_EACH = 3;
const PORTS_EACH = 100;
/** The probe, and enough others for 10,000 ports. */
const SERVICES = 101;

const podsOf = (service: number) => Array.from({ length: PODS_EACH }, (_, pod) => `10.244.${service}.${pod + 1}`);
const endpoints = (pods: string[]) => pods.map((pod) => ({ addresses: [pod], conditions: { ready: true } }));

export type GatewayStack = Awaited<ReturnType<typeof startGatewayStack>>;

/** A client, a host that forwards, and one namespace that answers for the Pods of the first `services` Services. */
export async function createPath(role: string, services = 1) {
  const [client, host, pods] = await Promise.all([
    createNetns("client"),
    createNetns(role, { forwarding: true }),
    createNetns("pods"),
  ]);
  const podAddresses = Array.from({ length: services }, (_, service) => podsOf(service)).flat();
  await connect(
    host,
    ["10.244.255.254/16"],
    pods,
    podAddresses.map((address) => `${address}/16`),
  );
  await connect(host, [`${HOST_ADDRESS}/24`], client, ["203.0.113.2/24"]);
  await Promise.all([client.route("default", HOST_ADDRESS), startBackend(pods, [POD_PORT])]);
  return { client, host };
}

/**
 * A real API server, berth-ccm on the Pod layer and berth-gateway with its default health checks on real nftables.
 * It starts with the probe, a Service of one port and one Pod.
 */
export async function startGatewayStack() {
  const [cluster, { client, host }] = await Promise.all([startCluster(), createPath("gateway", SERVICES)]);
  const kube = objects(cluster);
  const gateway = await startGatewayIn(host);

  const settings = { backendLayer: "Pod", staticAddresses: ["10.100.0.0/24"] };
  const config = { gateway: { secretFile: gateway.secretFile, agents: [{ url: gateway.url }], ...settings } };
  // Unelected, since a Lease can run out while kube-proxy holds the processors in the kernel.
  await ready(await startCCM({ cluster, config, args: ["--cloud-provider=static", "--v=0"] }));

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
  const address = await addService(1, probePods.slice(0, 1));
  const clusterIP: string = (await kube.getService("service-0")).spec.clusterIP;
  let turn = 0;
  const page = () => `${probePods[turn % PODS_EACH]} ${POD_PORT}`;
  return {
    cluster,
    client,
    gateway,
    /** `page` is what its present Pod answers. */
    probe: { address, clusterIP, port: 80, page },
    /** Adds Services until there are this many ports. */
    growTo: async (ports: number) => {
      while (size.ports < ports) await addService(Math.min(PORTS_EACH, ports - size.ports), podsOf(size.services));
    },
    /** Gives the probe another Pod, with one write to its EndpointSlice. */
    moveProbe: () =>
      cluster.api("PATCH", `${SLICES}/service-0`, { endpoints: endpoints([probePods[++turn % PODS_EACH]]) }),
    /** Whether a real connection reaches the probe's present Pod. */
    probeAnswers: async () => (await ask(client, address, 80))[0] === page(),
  };
}

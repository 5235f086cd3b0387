import { startRecordingAgent } from "../../support/agent.ts";
import { gatewayConfig } from "../../support/ccm.ts";
import { startCloud } from "../../support/cloud.ts";
import { startCluster } from "../../support/cluster.ts";
import { installInterfaceAPI, POLICIES } from "../../support/interface-api.ts";
import { objects } from "../../support/objects.ts";

export const CLUSTER_ID = "soak";

export type Site = Awaited<ReturnType<typeof startSite>>;

/** A real API server, the simulator, two gateways that only record, and a policy that gives labelled Nodes a NIC. */
export async function startSite() {
  const [cluster, cloud] = await Promise.all([startCluster(), startCloud("simulator", { settleMs: 200 })]);
  const first = await startRecordingAgent();
  const gateways = [first, await startRecordingAgent({ secretFile: first.secretFile })];

  const storage = await cloud.create("neutron", "network", { name: "storage" });
  await cloud.create("neutron", "subnet", { network_id: storage.id, ip_version: 4, cidr: "10.20.0.0/24" });
  // A user's own, which berth must leave alone.
  const port = await cloud.create("neutron", "port", { name: "mine", network_id: cloud.ids.network });
  await cloud.create("neutron", "floatingip", { floating_network_id: cloud.ids.publicNetwork, port_id: port.id });

  await installInterfaceAPI(cluster);
  await cluster.api("POST", POLICIES, {
    apiVersion: "berth-ccm.dev/v1alpha1",
    kind: "InterfacePolicy",
    metadata: { name: "storage" },
    spec: {
      nodeSelector: { matchLabels: { storage: "true" } },
      interfaces: [{ name: "data", network: { name: "storage" } }],
    },
  });

  /** Slow periods are shortened, so that each comes round many times. */
  const deployment = {
    cluster,
    cloud: { cloudConf: () => cloud.cloudConf(`[Route]\nrouter-id=${cloud.ids.router}\n`) },
    config: {
      ...gatewayConfig(cloud, gateways, { resyncInterval: "20s" }),
      loadBalancer: { resyncInterval: "20s" },
      nodeLifecycle: { confirmAfter: "10s", maxDeletions: { count: 1000 } },
    },
    args: [`--cluster-id=${CLUSTER_ID}`, "--cluster-cidr=10.244.0.0/16", "--node-status-update-frequency=20s"],
  };
  return { cluster, kube: objects(cluster), cloud, gateways, storageNetwork: storage.id, deployment };
}

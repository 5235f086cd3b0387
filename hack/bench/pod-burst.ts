import { setTimeout as sleep } from "node:timers/promises";
import { ready, startCCM } from "../../test/support/ccm.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { installInterfaceAPI, POLICIES, POOLS } from "../../test/support/interface-api.ts";
import { createSegment } from "../../test/support/node-agent.ts";
import { objects } from "../../test/support/objects.ts";
import { createPodNode } from "../../test/support/pod-node.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark, Figure } from "./figures.ts";

const PODS = 100;
/** The default scaler's target for that demand. */
const POOL_SIZE = 112;
/** Pods a second. kube-controller-manager's default limit on requests is 20. */
const RATES = { "at once": Infinity, "at 20 a second": 20 };
/** Counting goes on for this long after the pool is full, to catch a late write. */
const AFTERMATH_MS = 3000;

export const podBurst: Benchmark = {
  name: "pod-burst",
  about: `the Neutron writes for ${PODS} new pods on one Node`,
  needsRoot: true,
  async run() {
    const [cluster, cloud, segment] = await Promise.all([startCluster(), startCloud("simulator"), createSegment()]);
    const { id: network_id } = await cloud.create("neutron", "network", { name: "pods" });
    const subnet = { name: "pods", network_id, ip_version: 4, cidr: "10.40.0.0/20", enable_dhcp: false };
    await Promise.all([cloud.create("neutron", "subnet", subnet), installInterfaceAPI(cluster)]);
    await ready(await startCCM({ cluster, cloud }));
    await cluster.api("POST", POLICIES, {
      apiVersion: "berth-ccm.dev/v1alpha1",
      kind: "InterfacePolicy",
      metadata: { name: "bench" },
      spec: { nodeSelector: {}, interfaces: [{ name: "pods", subnet: { name: "pods" }, podIPs: {} }] },
    });
    const sizes = new Map<string, number>();
    (await cluster.watch(POOLS)).on("change", ({ metadata, status }) => sizes.set(metadata.name, status?.ips?.length));

    async function startNode(name: string) {
      const server = await cloud.createServer(name);
      await objects(cluster).createNode(name);
      const node = await createPodNode(cluster, name);
      await node.startAgent();
      const attached = () => cloud.list("neutron", "ports", `network_id=${network_id}&device_id=${server.id}`);
      await node.plug((await until("the pool's port", async () => (await attached())[0])).mac_address, segment);
      await until("the first batch", () => sizes.get(name) === 16 && node.hasCNIConfig());
      return node;
    }

    const figures: Figure[] = [];
    for (const [index, [how, rate]] of Object.entries(RATES).entries()) {
      const name = `node-${index}`;
      const node = await startNode(name);
      cloud.clearCalls();
      await Promise.all(
        Array.from({ length: PODS }, (_, n) => sleep((n * 1000) / rate).then(() => node.schedule(`${name}-${n}`))),
      );
      await until("the pool to hold them all", () => sizes.get(name) === POOL_SIZE);
      await sleep(AFTERMATH_MS);
      const writes = cloud.writes().filter(({ service }) => service === "neutron").length;
      figures.push({
        what: `Neutron writes for ${PODS} pods, created ${how}`,
        unit: "calls",
        samples: [writes],
        target: 3,
      });
    }
    return figures;
  },
};

import type { LinkStatus, SetInterface } from "../../pkg/apis/node-interface-set.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { installInterfaceAPI, SETS } from "../../test/support/interface-api.ts";
import { KubeletStandIn } from "../../test/support/kubelet.ts";
import { createNodeHost, createSegment } from "../../test/support/node-agent.ts";
import { until } from "../../test/support/process.ts";
import { setEntry } from "../../test/support/set-entry.ts";
import { createSysfs } from "../../test/support/sysfs.ts";
import type { Benchmark } from "./figures.ts";
import { IDLE_SECONDS, idlePeak } from "./memory.ts";

const NODE = "worker";
const STARTS = 3;
const CHANGES = 20;
const TARGET_MIB = 90;
const device = { kind: "RDMA", resourceName: "berth-ccm.dev/rdma", shares: 200 } as const;

export const nodeAgentMemory: Benchmark = {
  name: "node-memory",
  about: `the most that berth-node holds in ${IDLE_SECONDS} seconds after ${CHANGES} changes, with two NICs`,
  needsRoot: true,
  async run() {
    const cluster = await startCluster();
    await installInterfaceAPI(cluster);
    await cluster.api("POST", "/api/v1/nodes", { metadata: { name: NODE } });
    const [host, segment] = await Promise.all([createNodeHost(cluster, NODE), createSegment()]);
    const kubelet = await new KubeletStandIn().start();
    const tree = createSysfs();
    await host.plug(setEntry(1).mac, segment);
    const { name } = await host.plug(setEntry(2).mac, segment);
    tree.plug({ link: name, address: "0000:00:05.0", verbs: 0 });
    await cluster.api("POST", SETS, {
      apiVersion: "berth-ccm.dev/v1alpha1",
      kind: "NodeInterfaceSet",
      metadata: { name: NODE },
      spec: { clusterID: "bench", providerID: "openstack:///worker" },
    });

    let changes = 0;
    /** Gives the first slot another port and address, and waits until both links are reported as configured. */
    async function change(second: SetInterface) {
      const first = setEntry(1, { portID: `new-${++changes}`, addresses: [`10.20.0.${100 + (changes % 100)}/24`] });
      await cluster.api("PATCH", `${SETS}/${NODE}`, { spec: { interfaces: [first, second] } });
      await until("the links to be configured", async () => {
        const links: LinkStatus[] = (await cluster.api("GET", `${SETS}/${NODE}`)).status?.links ?? [];
        return links[0]?.portID === first.portID && links.every(({ phase }) => phase === "Configured");
      });
    }

    async function sample(second: SetInterface) {
      const peaks: number[] = [];
      while (peaks.length < STARTS) {
        const roots = [`--sysfs=${tree.sysfs}`, `--dev-dir=${tree.devDir}`, `--kubelet-dir=${kubelet.dir}`];
        const agent = await host.startAgent(...roots);
        for (let count = 0; count < CHANGES; count++) await change(second);
        if (second.device) await until("the kubelet to list the device", () => kubelet.health(device.resourceName));
        peaks.push(await idlePeak(agent.pid));
        await agent.stop();
      }
      return { unit: "MiB", samples: peaks, target: TARGET_MIB };
    }
    return [
      { what: "Memory of berth-node with two NICs", ...(await sample(setEntry(2))) },
      { what: "The same, with one offered as an RDMA device", ...(await sample(setEntry(2, { device }))) },
    ];
  },
};

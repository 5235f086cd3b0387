import { beforeAll, beforeEach, expect } from "vitest";
import { ready, startCCM } from "./ccm.ts";
import { type Cloud, startCloud } from "./cloud.ts";
import { type Cluster, startCluster } from "./cluster.ts";
import { objects } from "./objects.ts";

/** For a file that tests the Node controllers: one cluster, emptied for each test, and a new cloud each time. */
export function nodeBench() {
  const bench = {
    cluster: undefined as unknown as Cluster,
    cloud: undefined as unknown as Cloud,
    k8s: undefined as unknown as ReturnType<typeof objects>,

    /** berth-ccm with only the two Node controllers, looking at Nodes that are down ten times a second. */
    async start({ controllers = "cloud-node,cloud-node-lifecycle", args = [] as string[], ...options } = {}) {
      const flags = [
        `--controllers=${controllers}`,
        "--node-monitor-period=100ms",
        "--authorization-always-allow-paths=/healthz,/readyz,/metrics",
      ];
      return ready(
        await startCCM({ cluster: bench.cluster, cloud: bench.cloud, ...options, args: [...flags, ...args] }),
      );
    },

    names: async () => (await bench.cluster.api("GET", "/api/v1/nodes")).items.map(({ metadata }) => metadata.name),

    /** Waits for an event on the Node, and gives it. */
    async event(name: string, reason: string) {
      const find = async () => (await bench.k8s.eventsOf("Node", name)).find((event) => event.reason === reason);
      await expect.poll(find, { message: `${reason} on ${name}` }).toBeDefined();
      return find();
    },

    /** Waits until berth has asked Nova about servers that many more times: proof that it had the chance to act. */
    async looks(count: number) {
      const asked = () => bench.cloud.calls.filter(({ path }) => path.startsWith("/servers")).length;
      const before = asked();
      await expect.poll(asked).toBeGreaterThanOrEqual(before + count);
    },
  };

  beforeAll(async () => {
    bench.cluster = await startCluster();
    bench.k8s = objects(bench.cluster);
  });
  beforeEach(async () => {
    await bench.cluster.api("DELETE", "/api/v1/nodes");
    await bench.cluster.api("DELETE", "/api/v1/namespaces/default/events");
    bench.cloud = await startCloud("simulator", { settleMs: 0 });
  });
  return bench;
}

/** The sum of a metric's series whose labels contain `labels`. */
export async function metric(ccm, name: string, labels = "") {
  const lines: string[] = (await ccm.get("/metrics")).body.split("\n");
  const series = lines.filter((line) => line.split(/[{ ]/)[0] === name && line.includes(labels));
  return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

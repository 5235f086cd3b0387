import { startRecordingAgent } from "../../test/support/agent.ts";
import { gatewayConfig, ready, startCCM } from "../../test/support/ccm.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** A real API server, the simulator and a gateway that only records. */
export async function startStack() {
  const [cluster, cloud, agent] = await Promise.all([startCluster(), startCloud("simulator"), startRecordingAgent()]);
  const kube = objects(cluster);
  const config = gatewayConfig(cloud, [agent]);

  /** As the Deployment runs it: elected, and logging little. It may not be ready yet. */
  const launchBerth = (options: Pick<Parameters<typeof startCCM>[0], "credentials" | "leaderElect" | "args"> = {}) =>
    startCCM({ cluster, cloud, config, leaderElect: true, ...options, args: ["--v=0", ...(options.args ?? [])] });

  return {
    cluster,
    cloud,
    agent,
    kube,
    launchBerth,
    startBerth: async (credentials?: "in-cluster" | "kubeconfig") => ready(await launchBerth({ credentials })),
    /** Resolves once a running berth-ccm has dealt with them all. The Services share one address. */
    populate: async ({ nodes, services }: { nodes: number; services: number }) => {
      for (let index = 0; index < nodes; index++) {
        const name = `node-${index}`;
        await cloud.createServer(name);
        await kube.createNode(name);
        await until(`Node ${name} to be initialised`, () => kube.initializedNode(name));
      }
      for (let index = 0; index < services; index++) {
        const name = `service-${index}`;
        await kube.createService(name, { ports: [80 + index] });
        await until(`Service ${name} to get an address`, () => kube.addressOf(name));
      }
    },
  };
}

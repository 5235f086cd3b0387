import pLimit from "p-limit";
import { startRecordingAgent } from "../../test/support/agent.ts";
import { gatewayConfig, startCCM } from "../../test/support/ccm.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { objects } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";
import { reportStatus, workingNode } from "./kubelets.ts";
import { bootServers } from "./servers.ts";

const PORTS = Array.from({ length: 100 }, (_, index) => 8000 + index);
const PATIENCE = { timeoutMs: 600_000, intervalMs: 500 };

export type LargeCluster = Awaited<ReturnType<typeof startLargeCluster>>;

/** A cluster that grows: working Nodes with their servers, and gateway Services of 100 ports on an address each. */
export async function startLargeCluster() {
  const [cluster, cloud, agent] = await Promise.all([
    startCluster({ apiServerFlags: ["--service-node-port-range=30000-49999"] }),
    startCloud("simulator", { settleMs: 0 }),
    startRecordingAgent(),
  ]);
  const kube = objects(cluster);
  const names: string[] = [];
  let services = 0;

  async function isServed() {
    const table = agent.table();
    if (table?.nodes.length !== names.length || Object.keys(table.services).length !== services) return false;
    const { items } = await cluster.api("GET", "/api/v1/services?fieldSelector=spec.type=LoadBalancer");
    return items.every(({ status }) => status.loadBalancer.ingress);
  }

  return {
    cloud,
    async growTo(size: { nodes: number; ports: number }) {
      const servers = await bootServers(cloud, { from: names.length, to: size.nodes });
      await pLimit(16).map(servers, (server) => cluster.api("POST", "/api/v1/nodes", workingNode(server)));
      names.push(...servers.map(({ name }) => name));
      while (services * PORTS.length < size.ports) await kube.createService(`service-${services++}`, { ports: PORTS });
    },
    reportStatus: (ms: number) => reportStatus(cluster, names, ms),
    /** Resolves once a new leader serves every Service and has been through every Node. */
    async startBerth({ resyncMs, env }: { resyncMs?: number; env?: NodeJS.ProcessEnv } = {}) {
      const period = resyncMs && `${resyncMs}ms`;
      const config = gatewayConfig(cloud, [agent], { resyncInterval: period });
      const args = ["--v=0", "--authorization-always-allow-paths=/healthz,/readyz,/metrics"];
      if (period) args.push(`--node-status-update-frequency=${period}`);
      await agent.restart();
      const ccm = await startCCM({ cluster, cloud, config, env, leaderElect: true, args });
      /** How many passes the node controller has made over initialised Nodes. */
      async function refreshed() {
        const { body } = await ccm.get("/metrics");
        return Number(/^workqueue_work_duration_seconds_count\{name="node-refresh"\} (\d+)$/m.exec(body)?.[1] ?? 0);
      }
      await until("every Service to be served", isServed, PATIENCE);
      await until("every Node to be refreshed", async () => (await refreshed()) >= names.length, PATIENCE);
      return Object.assign(ccm, { refreshed });
    },
  };
}

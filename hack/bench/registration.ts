import pLimit from "p-limit";
import { ready, startCCM } from "../../test/support/ccm.ts";
import { startCloud } from "../../test/support/cloud.ts";
import { startCluster } from "../../test/support/cluster.ts";
import { isInitialized } from "../../test/support/objects.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { registeringNode } from "./kubelets.ts";
import { bootServers } from "./servers.ts";

const NODES = 1000;
const LATENCY_MS = 50;
/** Keeps the API server busy without making it refuse any. */
const AT_ONCE = 100;

export const registration: Benchmark = {
  name: "registration",
  about: `${NODES} Nodes register at once, on a cloud that takes ${LATENCY_MS} ms a call`,
  async run({ rounds, progress }) {
    const [cluster, cloud] = await Promise.all([startCluster(), startCloud("simulator", { settleMs: 0 })]);
    const servers = await bootServers(cloud, { to: NODES });
    cloud.latencyMs = LATENCY_MS;
    const initialized = new Set<string>();
    (await cluster.watch("/api/v1/nodes")).on("change", (node, type) => {
      if (type === "DELETED") initialized.delete(node.metadata.name);
      else if (isInitialized(node)) initialized.add(node.metadata.name);
    });

    const [seconds, submitted, calls]: number[][] = [[], [], []];
    for (let round = 1; round <= rounds; round++) {
      progress(`round ${round} of ${rounds}`);
      await cluster.api("DELETE", "/api/v1/nodes");
      await until("the last round's Nodes to go", () => initialized.size === 0);
      cloud.clearCalls();
      const ccm = await ready(await startCCM({ cluster, cloud, leaderElect: true, args: ["--v=0"] }));

      const began = performance.now();
      await pLimit(AT_ONCE).map(servers, (server) => cluster.api("POST", "/api/v1/nodes", registeringNode(server)));
      submitted.push((performance.now() - began) / 1000);
      await until("every Node to be initialised", () => initialized.size === NODES, { timeoutMs: 600_000 });
      seconds.push((performance.now() - began) / 1000);
      calls.push(cloud.calls.length);
      await ccm.stop();
    }
    const against = "submitting them";
    return [
      {
        what: "1,000 Nodes at once: all are initialised",
        unit: "s",
        samples: seconds,
        target: 30,
        reference: submitted,
        against,
      },
      { what: "1,000 Nodes at once: cloud calls", unit: "calls", samples: calls, target: 0.2 * NODES },
    ];
  },
};

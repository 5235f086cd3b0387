import { setTimeout as sleep } from "node:timers/promises";
import { ready, startCCM } from "../../test/support/ccm.ts";
import { startLabScene } from "../../test/support/lab-scene.ts";
import { until } from "../../test/support/process.ts";
import type { Benchmark } from "./figures.ts";
import { tally } from "./tally.ts";

const NODES = ["node-0", "node-1", "node-2"];
const SERVICES = Array.from({ length: 10 }, (_, index) => `service-${index}`);
/** Counting goes on for this long after the work is done, to catch what it sets off. */
const AFTERMATH_MS = 15_000;

export const octaviaCalls: Benchmark = {
  name: "octavia",
  about: "the cloud calls for ten one-port Services on three Nodes, and for a restart with them, on the OpenStack lab",
  needsLab: true,
  async run() {
    const { cluster, cloud, kube, served } = await startLabScene(NODES);
    const startBerth = async () => ready(await startCCM({ cluster, cloud }));
    const first = await startBerth();
    for (const name of NODES) await kube.createNode(name);
    for (const name of NODES) await until(`Node ${name} to be initialised`, () => kube.initializedNode(name));

    cloud.clearCalls();
    const began = performance.now();
    for (const name of SERVICES) await kube.createService(name);
    for (const name of SERVICES) await served(name);
    const seconds = (performance.now() - began) / 1000;
    await sleep(AFTERMATH_MS);
    const creating = tally(cloud.calls);

    await first.stop();
    // The new process writes the conditions again, which shows when it has been through every Service.
    for (const name of SERVICES) {
      await cluster.api("PATCH", `/api/v1/namespaces/default/services/${name}/status`, { status: { conditions: [] } });
    }
    cloud.clearCalls();
    await startBerth();
    for (const name of SERVICES) await served(name);
    await sleep(AFTERMATH_MS);
    console.error("  and after the restart:");

    return [
      { what: "Ten Octavia Services are served", unit: "s", samples: [seconds] },
      { what: "Cloud calls for them", unit: "calls", samples: creating, target: 80 },
      {
        what: "Cloud calls for a restart with them",
        unit: "calls",
        samples: tally(cloud.calls),
        target: 20 + SERVICES.length,
      },
      { what: "Writes among those", unit: "calls", samples: [cloud.writes().length], target: 0 },
    ];
  },
};
